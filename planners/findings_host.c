/* What holds GPUs back inside a host: slots, P2P, uplinks, sockets, the choice of GPUs and NCCL's settings.
 */
#include "planners/findings.h"
#include "planners/subset.h"
#include "topo/nvlinks.h"

enum { SUBSET_EFFORT = 4000 };

static double rate_of(const tp_node_case *node, tp_pcie link)
{
    return link.lanes * tp_catalog_pcie(node->job->cluster->facts->catalog, link.generation)->lane_rate;
}

static bool is_downgraded(const tp_node_case *node, const tp_part *part)
{
    return part->capable.lanes && rate_of(node, part->pcie) < rate_of(node, part->capable);
}

/* Whether all the GPUs at or below the part reach their CPU by another way than PCIe. */
static bool is_bypassed(const tp_node_case *node, int index)
{
    const tp_graph *graph = tp_cluster_graph(node->job->cluster, node->node);
    guint64 gpus = tp_gpus_below(node->machine, index);

    for (guint64 rest = gpus; rest; rest &= rest - 1)
        if (graph->to_cpu[tp_lowest_gpu(rest)] < 0)
            return false;
    return gpus;
}

/* What the part can do. An assumed generation is taken as it is, so that only what is known is blamed. */
static tp_pcie best_link(const tp_node_case *node, int index)
{
    const tp_part *part = tp_machine_part(node->machine, index);
    tp_pcie best = {part->pcie.generation, TP_FULL_WIDTH};

    if (is_downgraded(node, part))
        return part->capable;
    if (part->kind == TP_GPU)
        best.lanes = part->model->pcie.lanes;
    if (part->pcie_origin <= TP_ASSUMED)
        return best;

    for (guint64 rest = tp_gpus_below(node->machine, index); rest; rest &= rest - 1) {
        const tp_part *gpu = tp_machine_gpu(node->machine, tp_lowest_gpu(rest));
        best.generation = MAX(best.generation, gpu->model_origin > TP_ASSUMED ? gpu->model->pcie.generation
                                                                              : gpu->pcie.generation);
    }
    while (part->kind == TP_NIC && rate_of(node, best) < part->rate && best.generation < TP_NEWEST_PCIE)
        best.generation++;
    return best;
}

static bool is_hampered(const tp_node_case *node, int index)
{
    const tp_part *part = tp_machine_part(node->machine, index);

    if (part->kind < TP_PCIE_SWITCH || is_bypassed(node, index))
        return false;
    if (part->kind == TP_NIC && is_downgraded(node, part))
        return part->rail >= 0;
    if (part->kind == TP_NIC)
        return node->layout->ports->len && part->rail >= 0 && rate_of(node, part->pcie) < part->rate &&
               rate_of(node, part->pcie) < rate_of(node, best_link(node, index));
    return tp_gpus_below(node->machine, index) & node->gpus &&
           rate_of(node, part->pcie) < rate_of(node, best_link(node, index));
}

/* The fastest link of the same part in a node of the same type, or of another such device in this one. */
static tp_pcie link_of_twins(const tp_node_case *node, const tp_part *part)
{
    const tp_facts *facts = node->job->cluster->described;
    tp_pcie fastest = part->pcie;

    for (guint i = 0; i < facts->machines->len; i++) {
        const tp_machine *machine = facts->machines->pdata[i];
        if (g_strcmp0(machine->name, node->machine->name) != 0)
            continue;
        for (int number = 0; number < tp_machine_count(machine, part->kind); number++) {
            const tp_part *twin = tp_machine_part(machine, tp_machine_index(machine, part->kind, number));
            bool alike = part->kind == TP_PCIE_SWITCH
                             ? number == part->number
                             : twin->model == part->model && twin->rate == part->rate;
            bool narrowed = number == part->number && twin->pcie.lanes > part->pcie.lanes;
            bool known = narrowed || MIN(twin->pcie_origin, part->pcie_origin) > TP_ASSUMED;
            if (alike && known && rate_of(node, twin->pcie) > rate_of(node, fastest))
                fastest = twin->pcie;
        }
    }
    return fastest;
}

/* What a hampered part would get in this host, were nothing broken. */
static tp_pcie sound_link(const tp_node_case *node, int index)
{
    const tp_part *part = tp_machine_part(node->machine, index);
    tp_pcie best = best_link(node, index);
    tp_pcie twins = link_of_twins(node, part);

    return is_downgraded(node, part) || rate_of(node, best) <= rate_of(node, twins) ? best : twins;
}

/* A fault is a link below the sound one, and a repair gives it that. A limit is a sound link below the best,
 * which another host gives to all. */
static bool check_slots(const tp_node_case *node, tp_severity severity, tp_suspicion *suspicion)
{
    static const char *const kinds[] = {
        [TP_PCIE_SWITCH] = "The uplink of switch", [TP_GPU] = "GPU", [TP_NIC] = "NIC"};
    bool faulty = severity == TP_FAULT;
    tp_part worst = {0};
    tp_pcie wanted = {0};
    int count = 0;

    for (int index = 0; index < (int)node->machine->parts->len; index++) {
        tp_part *part = tp_machine_part(node->machine, index);
        if (!is_hampered(node, index))
            continue;

        tp_pcie sound = sound_link(node, index);
        tp_pcie better = faulty ? sound : best_link(node, index);
        bool broken = rate_of(node, part->pcie) < rate_of(node, sound);
        if (broken == faulty && (!count++ || rate_of(node, part->pcie) < rate_of(node, worst.pcie))) {
            worst = *part;
            wanted = better;
        }
        part->pcie = better;
    }
    if (!count)
        return false;

    g_autofree char *label = tp_part_label(&worst);
    suspicion->try_alltoall = true;
    return tp_suspect(suspicion, worst.pcie.lanes < wanted.lanes ? "narrow-slot" : "slow-slot", severity,
                      faulty ? "Compare LnkSta with LnkCap in 'lspci -vv' under load. Reseat the card and "
                               "its riser, or move it to a full slot."
                             : "Use a host whose slots give the cards their full link.",
                      "%s %d (%s:pcie) runs at PCIe %d x%d, where it could use PCIe %d x%d.%s",
                      kinds[worst.kind], worst.number, label, worst.pcie.generation, worst.pcie.lanes,
                      wanted.generation, wanted.lanes, tp_in_all("Slow links", count).text);
}

bool tp_check_slot_health(const tp_node_case *node, tp_suspicion *suspicion)
{
    return check_slots(node, TP_FAULT, suspicion);
}

bool tp_check_slots(const tp_node_case *node, tp_suspicion *suspicion)
{
    return check_slots(node, TP_LIMIT, suspicion);
}

bool tp_check_p2p(const tp_node_case *node, tp_suspicion *suspicion)
{
    const tp_part *gpu = tp_machine_gpu(node->machine, tp_lowest_gpu(node->gpus));
    const tp_gpu_model *model = gpu->model;
    bool switched_off = node->machine->p2p == TP_NO;
    guint64 denied = 0;
    bool mixed = false;

    for (guint64 rest = node->gpus; rest; rest &= rest - 1) {
        const tp_part *other = tp_machine_gpu(node->machine, tp_lowest_gpu(rest));
        denied |= other->p2p_denied & node->gpus;
        mixed |= other->model != model;
    }
    if (node->layout->ring_hops[TP_VIA_MEMORY] == 0 || node->layout->ring_loops > 0)
        return false;

    node->machine->p2p = TP_YES;
    if (!model->pcie_p2p && !gpu->p2p_allowed)
        return tp_suspect(suspicion, "no-p2p", TP_LIMIT,
                          "Use cards that have P2P, or a driver patched to allow it (then give --p2p on).",
                          "The %s has no P2P over PCIe, so GPUs copy through host memory.", model->title);
    if (switched_off)
        return tp_suspect(suspicion, "no-p2p", TP_LIMIT,
                          "Turn ACS off on the PCIe bridges, and the IOMMU off or to pass-through; check "
                          "with 'nvidia-smi topo -p2p r'.",
                          "P2P over PCIe is off, so GPUs copy through host memory.");
    if (denied)
        return tp_suspect(suspicion, "no-p2p", TP_LIMIT,
                          "Turn ACS off, and the IOMMU off or to pass-through. Some CPUs and most virtual "
                          "machines allow no P2P whatever is set.",
                          "The driver denies P2P to %s of these GPUs, so they copy through host memory.",
                          gpu->p2p_allowed & node->gpus ? "some pairs" : "pairs");
    return tp_suspect(
        suspicion, "no-p2p", TP_LIMIT,
        gpu->p2p_allowed
            ? "The driver allows P2P, so try NCCL_P2P_LEVEL=SYS and measure it: some CPUs forward P2P badly."
            : "If 'nvidia-smi topo -p2p r' shows OK, try NCCL_P2P_LEVEL=SYS and measure it: some "
              "CPUs forward P2P badly.",
        "GPUs that %sshare neither NVLink nor a PCIe switch copy through host memory, as NCCL uses no P2P "
        "between them.",
        mixed ? "differ in model or " : "");
}

bool tp_check_sockets(const tp_node_case *node, tp_suspicion *suspicion)
{
    tp_machine *machine = node->machine;
    int socket =
        tp_machine_ancestor(machine, tp_machine_index(machine, TP_GPU, tp_lowest_gpu(node->gpus)), TP_SOCKET);
    guint64 here = tp_gpus_below(machine, socket) & node->gpus;
    if (!tp_rings_use_pcie(node->layout) || here == node->gpus)
        return false;

    g_autofree char *these = tp_format_gpus(here);
    g_autofree char *those = tp_format_gpus(node->gpus & ~here);
    machine->socket_rate = 1e15;
    suspicion->try_alltoall = true;
    return tp_suspect(
        suspicion, "cross-socket", TP_LIMIT,
        "Keep each job on one socket's GPUs, or use a host with all its GPUs under one CPU.",
        "Traffic between GPUs {%s} and {%s} crosses the link between the CPU sockets (cpu0-cpu1:socket).",
        these, those);
}

bool tp_check_uplinks(const tp_node_case *node, tp_suspicion *suspicion)
{
    tp_machine *machine = node->machine;
    guint64 most = 0;
    int busiest = -1;
    guint64 sharing = 0;

    for (int number = 0;
         number < tp_machine_count(machine, TP_PCIE_SWITCH) && tp_rings_use_pcie(node->layout); number++) {
        int index = tp_machine_index(machine, TP_PCIE_SWITCH, number);
        guint64 sharers = tp_gpus_below(machine, index) & node->gpus;
        tp_machine_part(machine, index)->pcie.lanes *= MAX(1, tp_count_gpus(sharers));
        sharing |= tp_count_gpus(sharers) > 1 ? sharers : 0;
        if (tp_count_gpus(sharers) > MAX(1, tp_count_gpus(most))) {
            most = sharers;
            busiest = number;
        }
    }
    if (busiest < 0)
        return false;

    g_autofree char *numbers = tp_format_gpus(most);
    suspicion->try_alltoall = true;
    return tp_suspect(suspicion, "shared-uplink", TP_LIMIT,
                      "Spread each job's GPUs over the switches, or use a host that gives every GPU its own "
                      "lanes to the CPU.",
                      "GPUs %s share one PCIe uplink to the CPU (switch%d:pcie)%s.", numbers, busiest,
                      sharing == most ? "" : ", and other GPUs likewise");
}

bool tp_check_subset(const tp_system_case *system, tp_suspicion *suspicion)
{
    const tp_job *job = system->job;
    int node = job->islands[0].first_node;
    guint64 all = tp_first_gpus(tp_cluster_graph(job->cluster, node)->gpus);
    guint64 own = job->gpus[node];
    if (own == all || tp_count_gpus(own) < 2)
        return false;

    guint64 best = tp_best_subset(tp_cluster_graph(job->cluster, node), job->settings, all,
                                  tp_count_gpus(own), SUBSET_EFFORT);
    for (int other = 0; other < job->cluster->node_count; other++)
        if (job->gpus[other] == own &&
            tp_cluster_graph(job->cluster, other) == tp_cluster_graph(job->cluster, node))
            system->gpus[other] = best;

    g_autofree char *these = tp_format_gpus(best);
    g_autofree char *those = tp_format_gpus(own);
    g_autofree char *fix = tp_selection_fix(best);
    return best != own && tp_suspect(suspicion, "better-subset", TP_LIMIT, fix,
                                     "GPUs %s are better joined than GPUs %s.", these, those);
}

static bool has_known_rdma(const tp_job *job)
{
    return job->cluster->facts->fabric.network_origin > TP_ASSUMED ||
           tp_layout_nic(tp_job_layout(job, 0), 0)->rdma == TP_YES;
}

bool tp_check_settings(const tp_system_case *system, tp_suspicion *suspicion)
{
    const tp_job *job = system->job;
    tp_settings *settings = system->settings;
    tp_error unused;
    g_autoptr(tp_settings) defaults =
        tp_settings_new(&(tp_job_options){.line_rate = settings->line_rate}, &unused);
    bool to_sockets =
        settings->rdma_disabled && job->island_count > 1 && job->network != system->facts->fabric.network;

    if (settings->changed->len == 0)
        return false;

    g_autofree char *names = g_strjoinv(", ", (char **)settings->changed->pdata);
    g_autofree char *fix = g_strdup_printf("Unset %s, unless it works around a known problem.%s", names,
                                           tp_settings_allow_nvlink(settings)
                                               ? ""
                                               : " If the job hangs or crawls with P2P on, ACS or the IOMMU "
                                                 "is a common reason. " TP_P2P_STALL_FIX);
    defaults->version = settings->version;
    tp_settings swapped = *settings;
    *settings = *defaults;
    *defaults = swapped;
    if (to_sockets)
        return tp_suspect(suspicion, "tcp-fallback", has_known_rdma(job) ? TP_FAULT : TP_LIMIT, fix,
                          "NCCL's settings send the traffic between nodes over TCP, not %s.",
                          system->facts->fabric.network->title);
    return tp_suspect(suspicion, "nccl-settings", TP_LIMIT, fix,
                      "NCCL's settings are not the defaults, and slow it.");
}
