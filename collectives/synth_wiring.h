/* The links that a job can use, as a directed graph of GPUs and the switches between them.
 *
 * Of each set of twins it holds two: the first, and a spare that stands for all the others. So its size goes
 * by the kinds of node, not by their number. */
#pragma once

#include "collectives/synth.h"
#include "collectives/synth_fold.h"

typedef enum { TP_GPU_VERTEX, TP_HOST_VERTEX, TP_NVSWITCH_VERTEX, TP_FABRIC_VERTEX } tp_vertex_kind;

typedef struct {
    tp_vertex_kind kind;
    int site;
    int offset;     /* of a GPU's rank from its node's first */
    int rank;       /* a GPU's */
    int stage;      /* the number of spares that it lies in */
    int stands_for; /* vertices, itself included */
    int alike;      /* vertices that swapping twins can turn it into */
    bool is_bend;   /* part of a host, with one arc in or one out, so a search goes straight on */
} tp_vertex;

/* A wire, or pooled cables, with all that swapping twins can turn it into. Its links are 2b and 2b + 1. */
typedef struct {
    int site;  /* an original */
    int index; /* of a node's wire, or a switch's tie */
    int alike;
    double capacity;
    double waste;  /* the bytes that it carries for each byte of data */
    double adding; /* that factor again when it leads to an NVSwitch that adds; 0 for any other wire */
    int nic;       /* whose cable it is, or -1 */
    bool stages;   /* a memory bus, which a hop passes both ways; or a link between sockets, which may be
                      several arcs */
} tp_wire_bundle;

typedef struct {
    int from, to;
    int link;
} tp_arc;

typedef struct {
    tp_fold *fold;
    GArray *vertices;      /* tp_vertex */
    GArray *bundles;       /* tp_wire_bundle */
    GArray *arcs;          /* tp_arc, sorted by `from` */
    int *first_arc;        /* by vertex, and one more */
    int *arcs_in;          /* the arcs again, sorted by `to` */
    int *first_in;         /* by vertex, and one more: its first place there */
    int *first_links;      /* by original site: the first of its bundles' links */
    GArray *roots;         /* int: the GPUs outside spares, in rank order */
    int switches_and_gpus; /* the vertices that may be stops */
    bool staged;           /* some traffic passes through host memory */
    bool pcie_left_out;    /* between some GPUs, which NVLink joins */
    bool waste_varies;     /* among the ways over some link */
    bool mirrored;
} tp_wiring_graph;

/* The first `apart` nodes stand for themselves. Data from another socket is staged beside its receiver; when
 * `mirrored`, also beside its sender, so that every way can be taken backwards. NULL when more than
 * `most_gpus` GPUs differ from each other. */
tp_wiring_graph *tp_wiring_new(const tp_job *job, int apart, bool mirrored, int most_gpus);
void tp_wiring_free(tp_wiring_graph *wiring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_wiring_graph, tp_wiring_free)

static inline const tp_vertex *tp_wiring_vertex(const tp_wiring_graph *wiring, int vertex)
{
    return &g_array_index(wiring->vertices, tp_vertex, vertex);
}

static inline const tp_arc *tp_wiring_arc(const tp_wiring_graph *wiring, int arc)
{
    return &g_array_index(wiring->arcs, tp_arc, arc);
}

static inline const tp_wire_bundle *tp_wiring_bundle(const tp_wiring_graph *wiring, int link)
{
    return &g_array_index(wiring->bundles, tp_wire_bundle, link / 2);
}

static inline int tp_wiring_link_count(const tp_wiring_graph *wiring)
{
    return 2 * (int)wiring->bundles->len;
}

static inline int tp_wiring_root(const tp_wiring_graph *wiring, guint index)
{
    return g_array_index(wiring->roots, int, index);
}

/* One node, whose GPUs direct NVLinks join. */
static inline bool tp_wiring_is_mesh(const tp_wiring_graph *wiring)
{
    return wiring->vertices->len == wiring->roots->len && wiring->fold->job->nodes == 1;
}

/* The cluster's links that one of the wiring's is at a site, as a tie: a node's link is one cable. */
tp_tie tp_wiring_cables(const tp_wiring_graph *wiring, int link, int site);

/* Describes the links that have a count above 0, by link; the two directions of a wire are one group. */
tp_link_list tp_list_links(const tp_wiring_graph *wiring, const int *counts);

/* While it is built */

int tp_wiring_add_vertex(tp_wiring_graph *wiring, tp_vertex_kind kind, int index, int offset);
void tp_wiring_add_arc(tp_wiring_graph *wiring, tp_arc arc);

/* `switches` gives the vertex of each site that is a switch (synth_node.c). */
void tp_wiring_add_node(tp_wiring_graph *wiring, int index, const int *switches);
