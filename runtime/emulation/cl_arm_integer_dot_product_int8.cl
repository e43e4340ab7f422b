/* Arm's functions take two signed or two unsigned vectors, never one of each. */
#define arm_dot emulated_arm_dot
EMULATED int arm_dot(char4 a, char4 b) { return EMULATED_DOT(int, a, b); }
EMULATED uint arm_dot(uchar4 a, uchar4 b) { return EMULATED_DOT(uint, a, b); }
