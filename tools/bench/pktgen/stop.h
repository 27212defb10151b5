/* A sweep may have changed a real interface, so a signal asks it to stop and does not end it. */
#ifndef SPINET_BENCH_PKTGEN_STOP_H
#define SPINET_BENCH_PKTGEN_STOP_H

#include <stdbool.h>
#include <stdint.h>

void stop_catch_signals(void);
bool stop_is_asked(void);

/* Sets the time that sending may take, or with 0 lifts it. Its end interrupts a system call. */
void stop_sending_after(uint32_t seconds);
bool stop_sending_is_due(void);

#endif
