/* Makes trees and detours at the prices in force, and adds them to their program. Each function returns
 * whether any of them gains. */
#pragma once

#include "collectives/synth_prices.h"

typedef struct {
    double count;   /* of trees, shared among the roots by the GPUs that they stand for */
    double share;   /* of the data that they count for together, so that each keeps off those before it */
    bool keeps_all; /* even trees that gain nothing yet, while other links are as full */
} tp_round;

/* Each root that has data of its own gets a tree at least. */
bool tp_offer_trees(tp_prices *prices, tp_round round);

/* The cheapest tree for each demand, which it only weighs unless it `adds`. What they cost together is a time
 * that no solution beats. */
bool tp_offer_cheapest_trees(tp_prices *prices, bool adds, double *cost);

/* Ways round the links that are busy for `time` or longer, for the trees in use. */
bool tp_offer_detours(tp_prices *prices, double time);
