/* A machine as the tree of boxes that the diagram shows. NUMA domains, host bridges and switches that only
 * pass one link on set no limit, and are left out. */
#pragma once

#include "topo/write/svg.h"

typedef enum { TP_BOX_HOST, TP_BOX_CPU, TP_BOX_SWITCH, TP_BOX_GPU, TP_BOX_NIC, TP_BOX_MEMORY } tp_box_kind;

/* Which siblings become one box when they are alike, and last even when their loads are not. */
typedef enum { TP_FOLD_NICS, TP_FOLD_DEVICES, TP_FOLD_ALL, TP_FOLD_ANY_LOAD } tp_folding;

typedef struct {
    tp_box_kind kind;
    GArray *numbers;    /* int: of the parts that it stands for, in order */
    int each;           /* of those, under one part of its parent */
    const char *detail; /* its second line, or NULL */
    bool unused;
    tp_tagged_link up;  /* to its parent; for a CPU, the busiest to another */
    tp_tagged_link out; /* a GPU's to its NVSwitch, a NIC's to the network */
    int nvswitch;
    int first_gpu;       /* at or below it; TP_MAX_NODE_GPUS for none */
    GPtrArray *children; /* by their first GPU */

    /* For whoever lays it out */
    int width;       /* of its column, children included */
    int left, right; /* of the box itself */
} tp_box;

/* The root is the host, and its children are the CPUs. */
tp_box *tp_box_tree(const tp_scene *scene, int machine, int usual, tp_folding folding);
void tp_box_free(tp_box *box);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_box, tp_box_free)

static inline tp_box *tp_box_child(const tp_box *box, guint index)
{
    return box->children->pdata[index];
}

/* "GPU 3", "NICs 0-3" or "12 switches" */
char *tp_box_name(const tp_box *box);
