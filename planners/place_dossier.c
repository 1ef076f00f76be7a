/* What the search needs to know of a machine. Its degraded GPUs are those that the repair of its faults would
 * change. */
#include "planners/findings.h"
#include "planners/placer.h"
#include "topo/nvlinks.h"
#include "topo/rails.h"

/* The GPUs that have no compute NIC nearer than this one. */
static guint64 served_by(const tp_machine *machine, int nic)
{
    guint64 gpus = tp_first_gpus(tp_machine_count(machine, TP_GPU));

    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
        for (int other = 0; other < tp_machine_count(machine, TP_NIC); other++)
            if (tp_machine_nic(machine, other)->rail >= 0 &&
                tp_nic_distance(machine, gpu, other) < tp_nic_distance(machine, gpu, nic))
                gpus &= ~tp_gpu_bit(gpu);
    return gpus;
}

/* A GPU that has lost all its NVLinks is blamed alone; else both ends of a link are. */
static guint64 blamed_for(const tp_machine *machine, const tp_likeness *likeness, const tp_wire *wire)
{
    const tp_part *from = tp_machine_part(machine, wire->from);
    guint64 cut_off = 0;

    if (from->kind == TP_NIC)
        return served_by(machine, from->number);
    if (wire->kind != TP_WIRE_NVLINK || wire->to < 0)
        return tp_gpus_below(machine, wire->from);

    guint64 ends = tp_gpu_bit(from->number) | tp_gpu_bit(tp_machine_part(machine, wire->to)->number);
    for (guint64 rest = ends; rest; rest &= rest - 1)
        cut_off |= likeness->gpus[tp_lowest_gpu(rest)].joined ? 0 : rest & -rest;
    return cut_off ? cut_off : ends;
}

static bool has_wire_as_fast(const tp_graph *graph, const tp_wire *wanted)
{
    for (int index = 0; index < (int)graph->wires->len; index++) {
        const tp_wire *wire = tp_graph_wire(graph, index);
        if (wire->kind == wanted->kind && wire->from == wanted->from && wire->to == wanted->to)
            return wire->rate >= wanted->rate &&
                   (wire->kind != TP_WIRE_NET || !tp_machine_part(graph->machine, wire->from)->off);
    }
    return false;
}

static guint64 with_mended_wires(const tp_catalog *catalog, const tp_graph *graph,
                                 const tp_likeness *likeness, const tp_machine *mended)
{
    tp_graph *sound = tp_graph_new(catalog, mended);
    guint64 gpus = 0;

    for (int index = 0; index < (int)sound->wires->len; index++) {
        const tp_wire *wire = tp_graph_wire(sound, index);
        if (!tp_machine_part(mended, wire->from)->off && !has_wire_as_fast(graph, wire))
            gpus |= blamed_for(graph->machine, likeness, wire);
    }
    tp_graph_free(sound);
    return gpus;
}

static GArray *nics_of(const tp_placer *placer, const tp_graph *graph, int gpu)
{
    tp_layout *layout = tp_lone_layout(graph, tp_gpu_bit(gpu), placer->settings, placer->network);
    GArray *nics = g_array_new(false, false, sizeof(int));

    for (int port = 0; port < (int)layout->ports->len; port++)
        g_array_append_vals(nics, &tp_layout_port(layout, port)->nic, 1);
    tp_layout_free(layout);
    return nics;
}

/* Of a job, the checks ask only whether it has several GPUs, and of a layout whether it has ports. */
static void find_faults(const tp_placer *placer, int node, tp_dossier *dossier)
{
    static bool (*const checks[])(const tp_node_case *, tp_suspicion *) = {
        tp_check_nvlink_health, tp_check_nvlink_p2p, tp_check_slot_health, tp_check_copies,
        tp_check_nic_health};
    const tp_graph *graph = tp_cluster_graph(placer->cluster, node);
    guint64 *gpus = g_new0(guint64, placer->cluster->node_count);
    GString *symptoms = g_string_new(NULL);
    tp_error unused;

    gpus[node] = tp_first_gpus(MIN(graph->gpus, 2));
    g_autoptr(tp_job) job = tp_job_of(placer->cluster, placer->settings, gpus, &unused);
    tp_layout *layout = tp_lone_layout(graph, tp_gpu_bit(0), placer->settings,
                                       placer->cluster->node_count > 1 ? placer->network : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(tp_machine) mended = tp_machine_copy(graph->machine);
        tp_node_case examined = {.job = job,
                                 .layout = layout,
                                 .machine = mended,
                                 .gpus = tp_first_gpus(graph->gpus),
                                 .node = node};
        tp_suspicion suspicion = {0};
        if (checks[i](&examined, &suspicion) && suspicion.severity == TP_FAULT) {
            dossier->degraded |=
                with_mended_wires(placer->cluster->facts->catalog, graph, dossier->likeness, mended);
            g_string_append_printf(symptoms, "%s%s", symptoms->len ? " " : "", suspicion.message);
        }
        tp_suspicion_clear(&suspicion);
    }
    tp_layout_free(layout);
    dossier->symptoms = g_string_free(symptoms, false);
}

const tp_dossier *tp_dossier_of(tp_placer *placer, int node)
{
    tp_dossier *dossier = &placer->dossiers[tp_cluster_machine_index(placer->cluster, node)];
    if (dossier->likeness)
        return dossier;

    const tp_graph *graph = tp_cluster_graph(placer->cluster, node);
    dossier->likeness = tp_likeness_new(graph, placer->settings, placer->network);
    dossier->nics = g_new(GArray *, graph->gpus);
    for (int gpu = 0; gpu < graph->gpus; gpu++) {
        dossier->nics[gpu] = nics_of(placer, graph, gpu);
        if (tp_reaches_domain(placer->cluster, placer->settings, graph, gpu))
            dossier->in_domain |= tp_gpu_bit(gpu);
        if (tp_machine_gpu(graph->machine, gpu)->mig_slices)
            dossier->sliced |= tp_gpu_bit(gpu);
    }
    find_faults(placer, node, dossier);
    return dossier;
}

void tp_dossier_clear(tp_dossier *dossier)
{
    for (int gpu = 0; dossier->likeness && gpu < dossier->likeness->count; gpu++)
        g_array_unref(dossier->nics[gpu]);
    g_free(dossier->nics);
    g_free(dossier->symptoms);
    tp_likeness_free(dossier->likeness);
}
