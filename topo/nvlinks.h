/* The NVLinks of a machine as a whole: which GPUs they join, and how they are wired. */
#pragma once

#include "topo/facts.h"

/* A set of one node's GPUs is a mask, with bit n for GPU n. */
static inline guint64 tp_gpu_bit(int gpu)
{
    return (guint64)1 << gpu;
}

static inline guint64 tp_first_gpus(int count)
{
    return count < TP_MAX_NODE_GPUS ? tp_gpu_bit(count) - 1 : G_MAXUINT64;
}

static inline int tp_count_gpus(guint64 gpus)
{
    return __builtin_popcountll(gpus);
}

static inline int tp_lowest_gpu(guint64 gpus)
{
    return __builtin_ctzll(gpus);
}

/* Those of `among` that its lowest reaches by way of the others. `neighbours` is a mask for each. */
static inline guint64 tp_first_component(const guint64 *neighbours, guint64 among)
{
    guint64 waiting = among & -among;
    guint64 outside = among & ~waiting;

    for (; waiting && outside; outside &= ~waiting)
        waiting = (waiting & (waiting - 1)) | (neighbours[tp_lowest_gpu(waiting)] & outside);
    return among & ~outside;
}

/* Whether the bundle has an end at one of these GPUs. */
static inline bool tp_bundle_touches(const tp_nvlink *bundle, guint64 gpus)
{
    return gpus & tp_gpu_bit(bundle->gpu) || (bundle->end == TP_TO_GPU && gpus & tp_gpu_bit(bundle->peer));
}

/* As opposed to xGMI, or no links at all. */
static inline bool tp_has_nvlink(const tp_gpu_model *model)
{
    return model->link && g_str_has_prefix(model->link->slug, "nvlink");
}

/* Whether the model's board of eight joins its GPUs by NVSwitch. */
static inline bool tp_has_nvswitches(const tp_gpu_model *model)
{
    return model->board == TP_BOARD_SWITCH && tp_has_nvlink(model);
}

/* "0,1,4-7" */
char *tp_format_gpus(guint64 gpus);

/* For each GPU, the set that working NVLinks among the GPUs of `among` join it to, itself included. */
void tp_nvlink_groups(const tp_machine *machine, guint64 among, guint64 groups[TP_MAX_NODE_GPUS]);

/* What one GPU's bundles come to. */
typedef struct {
    int links;     /* working or down */
    int working;   /* of those */
    int widest;    /* the most that work in one bundle */
    guint64 peers; /* the GPUs that its direct links join it to */
} tp_link_tally;

typedef struct {
    tp_link_tally of[TP_MAX_NODE_GPUS];
} tp_link_tallies;

tp_link_tallies tp_tally_nvlinks(const tp_machine *machine);

/* One GPU's `links`, and its `working` ones. Each takes as long as tallying all. */
int tp_nvlinks_of(const tp_machine *machine, int gpu);
int tp_working_nvlinks(const tp_machine *machine, int gpu);

/* Whether the driver denies P2P to every GPU that the bundle leads to, which leaves it idle. */
bool tp_driver_shuns(const tp_machine *machine, const tp_nvlink *bundle);

/* Takes away all the links of these GPUs. */
void tp_unwire(tp_machine *machine, guint64 gpus);

/* Joins the GPUs as their model's usual board or bridges would, in place of the links they have. */
void tp_wire_as_usual(tp_machine *machine, guint64 gpus);

/* Joins the GPUs through one new NVSwitch, in place of the links they have. */
void tp_wire_to_switch(tp_machine *machine, guint64 gpus, int count);
