/* Renews the chords of bushes: drops those that are empty, and takes the arcs that save enough. */
#pragma once

#include "collectives/synth_bush.h"

typedef struct {
    double cost;           /* about that of all the data on its cheapest ways */
    double typical_saving; /* of the arcs that would have saved anything; never above the most */
    double work;           /* in about a nanosecond each */
} tp_renewed;

/* Each link costs `toll` more, which is above 0. A new chord must save more than `worthwhile`. The cycles
 * hold until the toll or the links' stiffness changes. */
tp_renewed tp_renew_chords(const tp_task *task, const GPtrArray *bushes, int nth, double toll,
                           double worthwhile);
