/* The system files of an RK3588 board, under ./board, which becomes $TUNE_SYSTEM_ROOT. */
#ifndef TESTS_SUPPORT_BOARD_H
#define TESTS_SUPPORT_BOARD_H

/* A cool board with libmali properly installed and every governor on performance. */
void board_create(void);

#endif
