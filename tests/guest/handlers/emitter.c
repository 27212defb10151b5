/* The calls that everything.c cannot make, as a function that emits neither deposits nor forwards.
 */
#include "../../net/handlers/stretch.c" /* NOLINT(bugprone-suspicious-include) */
