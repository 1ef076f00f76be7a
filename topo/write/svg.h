/* The diagram: a map of the nodes and their fabric, and then the inside of each kind of node. */
#pragma once

#include "topo/cluster.h"
#include "topo/nvlinks.h"
#include "topo/write/svg_canvas.h"

/* What a job does on the links. A load is the share of the time that a wire is busy, in its busier
 * direction. */
typedef struct {
    double **node_loads;  /* by machine and wire: the most of any node */
    double *fabric_loads; /* by wire */
    const guint64 *gpus;  /* by node: those that take part */
    int bottleneck;       /* a link of the cluster */
    const char *caption;  /* says what the loads are of */
} tp_svg_traffic;

/* `traffic` may be NULL. */
char *tp_svg_diagram(const tp_cluster *cluster, const tp_svg_traffic *traffic);

/* For the parts of the diagram */

enum { TP_MOST_DRAWN_MACHINES = 4 };

typedef struct {
    const tp_cluster *cluster;
    const tp_svg_traffic *traffic;
    int *colours;    /* by machine: its place among those drawn, or else TP_MOST_DRAWN_MACHINES */
    int hot_machine; /* that has the bottleneck, or -1 */
    double hot_load; /* links that have this much are marked with it */
} tp_scene;

static inline bool tp_is_hot(const tp_scene *scene, double load)
{
    return load > 0 && load >= scene->hot_load;
}

/* svg_scene.c */

/* The GPUs that take part in some node that has the machine. */
guint64 tp_scene_gpus(const tp_scene *scene, int machine);

/* The class of a box in a machine's colour. */
const char *tp_machine_look(const tp_scene *scene, int machine);

/* A wire of a machine, whichever node it is in; and the same with its rate and address. */
tp_stroke tp_node_stroke(const tp_scene *scene, int machine, int wire);
tp_tagged_link tp_wire_link(const tp_scene *scene, int machine, int wire);
tp_tagged_link tp_dead_link(tp_wire_kind kind);

/* A GPU's bundle of NVLinks, working or not; and its stroke alone, given the machine's tallies. */
tp_tagged_link tp_bundle_link(const tp_scene *scene, int machine, const tp_nvlink *bundle);
tp_stroke tp_bundle_stroke(const tp_scene *scene, int machine, const tp_link_tallies *tallies,
                           const tp_nvlink *bundle);

/* svg_node.c, svg_mesh.c and svg_map.c */

/* The inside of a node. `usual` is the machine that it is a variant of, or itself. */
tp_canvas *tp_draw_node(const tp_scene *scene, int machine, int usual);

/* The GPUs that have direct links, around a circle. */
tp_canvas *tp_draw_mesh(const tp_scene *scene, int machine);

/* The nodes, and the switches above them. */
tp_canvas *tp_draw_map(const tp_scene *scene);
