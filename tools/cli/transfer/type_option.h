#ifndef SPINET_CLI_TRANSFER_TYPE_OPTION_H
#define SPINET_CLI_TRANSFER_TYPE_OPTION_H

#include <spinet/datatype.h>

/* Reads the value of --type, a datatype or @FILE. Prints its own error; returns the exit status. */
int type_option_read(const char *value, struct spinet_datatype **type);

/* The same for an operand. */
int type_operand_read(const char *value, struct spinet_datatype **type);

/* The offset just past the highest byte of a type that has none below 0. */
uint64_t type_option_end(const struct spinet_datatype *type);

#endif
