/* The best mixture of trees for any task, by a linear program whose columns are made as they are needed. */
#pragma once

#include "collectives/synth_packing.h"

tp_packing *tp_pack_by_columns(const tp_task *task, tp_packing_goal goal);
