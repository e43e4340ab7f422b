/* Arm's functions take two signed or two unsigned vectors, never one of each. */
#define arm_dot_acc emulated_arm_dot_acc
EMULATED int arm_dot_acc(char4 a, char4 b, int sum) { return sum + EMULATED_DOT(int, a, b); }
EMULATED uint arm_dot_acc(uchar4 a, uchar4 b, uint sum) { return sum + EMULATED_DOT(uint, a, b); }
