#ifndef SPINET_CLI_TRANSFER_TYPE_OPTION_H
#define SPINET_CLI_TRANSFER_TYPE_OPTION_H

#include <spinet/datatype.h>

/* Reads the value of --type, a datatype or @FILE. Prints its own error; returns the exit status. */
int type_option_read(const char *value, struct spinet_datatype **type);

#endif
