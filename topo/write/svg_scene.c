/* How the cluster's machines and links look, in whichever part of the diagram. */
#include "topo/write/svg.h"

enum { SMALL_BOARD = 4, MOST_CUBE_LINKS = 2 };

static bool falls_short(const tp_machine *machine, const tp_wire *wire)
{
    for (guint i = 0; i < machine->shortfalls->len; i++) {
        const tp_shortfall *measured = &g_array_index(machine->shortfalls, tp_shortfall, i);
        if (measured->from == wire->from && measured->to == wire->to)
            return true;
    }
    return false;
}

tp_stroke tp_node_stroke(const tp_scene *scene, int machine, int wire)
{
    const tp_wire *drawn = tp_graph_wire(scene->cluster->graphs[machine], wire);
    double load = scene->traffic ? scene->traffic->node_loads[machine][wire] : -1;

    return (tp_stroke){.kind = drawn->kind,
                       .rate = drawn->rate,
                       .load = load,
                       .weak = falls_short(scene->cluster->graphs[machine]->machine, drawn),
                       .bottleneck = tp_is_hot(scene, load)};
}

const char *tp_machine_look(const tp_scene *scene, int machine)
{
    static const char *const looks[TP_MOST_DRAWN_MACHINES + 1] = {"cell kind0", "cell kind1", "cell kind2",
                                                                  "cell kind3", "cell kind4"};

    return looks[scene->colours[machine]];
}

guint64 tp_scene_gpus(const tp_scene *scene, int machine)
{
    guint64 gpus = scene->traffic ? 0 : G_MAXUINT64;

    for (int node = 0; scene->traffic && node < scene->cluster->node_count; node++)
        if (tp_cluster_machine_index(scene->cluster, node) == machine)
            gpus |= scene->traffic->gpus[node];
    return gpus;
}

tp_tagged_link tp_wire_link(const tp_scene *scene, int machine, int wire)
{
    tp_tagged_link link = {.stroke = tp_node_stroke(scene, machine, wire)};
    g_autofree char *address = tp_wire_address(scene->cluster->graphs[machine], wire);
    g_autofree char *rate = tp_stroke_rate(&link.stroke);

    g_strlcpy(link.label, rate, sizeof link.label);
    g_strlcpy(link.address, address, sizeof link.address);
    return link;
}

tp_tagged_link tp_dead_link(tp_wire_kind kind)
{
    return (tp_tagged_link){.stroke = {.kind = kind, .load = -1, .dead = true}, .label = "off"};
}

/* Whether the bundle is all that its GPU has, and another GPU of that model has more. */
static bool lacks_links(const tp_machine *machine, const tp_link_tallies *tallies, const tp_nvlink *bundle)
{
    if (tallies->of[bundle->gpu].links > bundle->count)
        return false;
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
        if (tp_machine_gpu(machine, gpu)->model == tp_machine_gpu(machine, bundle->gpu)->model &&
            tallies->of[gpu].links > bundle->count)
            return true;
    return false;
}

/* A small board joins every pair alike, but a part of a cube mesh, or xGMI, has narrow bundles by design. */
static bool is_narrow(const tp_machine *machine, const tp_nvlink *bundle)
{
    int peers = 0;
    int widest = 0;

    for (guint i = 0; i < machine->nvlinks->len && peers < SMALL_BOARD; i++) {
        const tp_nvlink *other = tp_machine_bundle(machine, i);
        if (other->end == TP_TO_GPU && tp_bundle_touches(other, tp_gpu_bit(bundle->gpu))) {
            peers++;
            widest = MAX(widest, other->count);
        }
    }
    return bundle->end == TP_TO_GPU && peers < SMALL_BOARD && widest > MAX(bundle->count, MOST_CUBE_LINKS) &&
           tp_has_nvlink(tp_machine_gpu(machine, bundle->gpu)->model);
}

static int wire_of(const tp_graph *graph, const tp_nvlink *bundle)
{
    return bundle->end == TP_TO_GPU ? graph->to_gpu[bundle->gpu * graph->gpus + bundle->peer]
                                    : graph->to_nvswitch[bundle->gpu];
}

tp_stroke tp_bundle_stroke(const tp_scene *scene, int machine, const tp_link_tallies *tallies,
                           const tp_nvlink *bundle)
{
    const tp_graph *graph = scene->cluster->graphs[machine];
    int wire = wire_of(graph, bundle);
    tp_stroke stroke = wire < 0 ? tp_dead_link(TP_WIRE_NVLINK).stroke : tp_node_stroke(scene, machine, wire);

    stroke.weak |=
        bundle->down > 0 || lacks_links(graph->machine, tallies, bundle) || is_narrow(graph->machine, bundle);
    return stroke;
}

tp_tagged_link tp_bundle_link(const tp_scene *scene, int machine, const tp_nvlink *bundle)
{
    const tp_graph *graph = scene->cluster->graphs[machine];
    tp_link_tallies tallies = tp_tally_nvlinks(graph->machine);
    int wire = wire_of(graph, bundle);
    tp_tagged_link link = wire < 0 ? tp_dead_link(TP_WIRE_NVLINK) : tp_wire_link(scene, machine, wire);

    link.stroke = tp_bundle_stroke(scene, machine, &tallies, bundle);
    link.assumed = graph->machine->nvlinks_origin == TP_ASSUMED ||
                   tp_machine_gpu(graph->machine, bundle->gpu)->model_origin == TP_ASSUMED;
    return link;
}
