#ifndef SPINET_LAB_DELAY_LINE_H
#define SPINET_LAB_DELAY_LINE_H

#include "lab/lab.h"

/*
 * Becomes the daemon that sends the frames of a lab that must wait, until lab_down() ends it. The
 * calling process exits with status 0 once the daemon is ready. Returns only on failure.
 */
int delay_line_run(const struct lab *lab);

#endif
