/* What sets a collective's pace when no link does. */
#pragma once

#include "collectives/job.h"

/* Without GPUDirect, the CPU threads that feed the network may leave even the busiest link idle for much of a
 * large message's time. This names them if so, and is NULL otherwise. */
const char *tp_pacing_threads(const tp_job *job, tp_collective collective, const tp_prediction *prediction);
