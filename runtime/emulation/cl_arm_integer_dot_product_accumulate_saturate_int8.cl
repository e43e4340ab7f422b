/* Arm's functions take two signed or two unsigned vectors, never one of each. */
#define arm_dot_acc_sat emulated_arm_dot_acc_sat
EMULATED int arm_dot_acc_sat(char4 a, char4 b, int sum) { return add_sat(sum, EMULATED_DOT(int, a, b)); }
EMULATED uint arm_dot_acc_sat(uchar4 a, uchar4 b, uint sum) { return add_sat(sum, EMULATED_DOT(uint, a, b)); }
