/* The faults inside a node: how to plant each, how a log shows it, and what to do about it. */
#include "collectives/algorithms.h"
#include "planners/nccl_log.h"
#include "planners/suspects.h"
#include "topo/words.h"

#include <math.h>

static bool plant_no_p2p(tp_trial *trial)
{
    trial->settings->p2p_disabled = true;
    return tp_job_layout(trial->job, 0)->size > 1 &&
           tp_describe_trial(trial, "P2P is off, so the GPUs of a node copy through host memory.");
}

static tp_sighting sight_p2p(G_GNUC_UNUSED const tp_job *job, const tp_evidence *evidence)
{
    return tp_sighting_of(evidence->p2p, TP_NO, tp_asks_for_no_p2p(evidence));
}

/* Degrees of a split host. Containers that share no /dev/shm lose P2P with it. */
enum { NO_SHM = 1, NO_SHM_OR_P2P };

static bool plant_split_host(tp_trial *trial)
{
    bool apart = trial->degree == NO_SHM_OR_P2P;
    const tp_evidence *evidence = trial->evidence;
    bool only_asked = tp_setting_is(evidence, "NCCL_SHM_DISABLE", "1") && !tp_asks_for_no_p2p(evidence) &&
                      !evidence->split_host;

    trial->settings->shm_disabled = true;
    trial->settings->p2p_disabled |= apart;
    trial->settings->rdma_disabled |= evidence->sockets == TP_YES;
    return tp_job_layout(trial->job, 0)->size > 1 && !(apart && (only_asked || evidence->p2p == TP_YES)) &&
           tp_describe_trial(
               trial, apart ? "Ranks of one host meet through the network, not by P2P or shared memory."
                            : "Shared memory is off, so a host's GPUs without P2P meet through the network.");
}

/* Where the log shows no pair with P2P, the pairs that it shows have shared memory. */
static tp_sighting sight_split_host(G_GNUC_UNUSED const tp_job *job, const tp_evidence *evidence)
{
    if (evidence->split_host)
        return TP_SHOWN;
    if (evidence->p2p == TP_NO)
        return TP_RULED_OUT;
    return tp_setting_is(evidence, "NCCL_SHM_DISABLE", "1") ? TP_ASKED_FOR : TP_UNSEEN;
}

/* On every port whose state the inputs do not show. */
static bool plant_acs(tp_trial *trial)
{
    int gpu = 0;
    tp_machine *machine = tp_first_machine(trial, &gpu);

    for (int index = 0; index < (int)machine->parts->len; index++) {
        tp_part *part = tp_machine_part(machine, index);
        part->acs = part->acs ? part->acs : TP_YES;
    }
    return tp_machine_count(machine, TP_PCIE_SWITCH) &&
           tp_describe_trial(trial,
                             "ACS sends traffic that should stay in a PCIe switch up to the CPU and back.");
}

/* Half the lanes and one generation less are much the same to a collective. */
static bool plant_narrow_slot(tp_trial *trial)
{
    int gpu = 0;
    tp_machine *machine = tp_first_machine(trial, &gpu);
    tp_pcie *link = &tp_machine_gpu(machine, gpu)->pcie;

    link->lanes /= (int)trial->degree;
    return link->lanes > 0 &&
           tp_describe_trial(trial, "A PCIe link runs at 1/%g of its rate: x%d, or an older generation.",
                             trial->degree, link->lanes);
}

/* The degree is the share of its links that the GPU loses. */
static bool plant_lost_nvlinks(tp_trial *trial)
{
    int gpu = 0;
    tp_machine *machine = tp_first_machine(trial, &gpu);
    int had = 0;
    int lost = 0;

    for (guint i = 0; i < machine->nvlinks->len; i++) {
        tp_nvlink *bundle = tp_machine_bundle(machine, i);
        if (bundle->gpu != gpu && (bundle->end != TP_TO_GPU || bundle->peer != gpu))
            continue;
        had += bundle->count;
        int losing = (int)round(had * trial->degree) - lost;
        bundle->count -= losing;
        bundle->down += losing;
        lost += losing;
    }
    return lost > 0 && tp_describe_trial(trial, "A GPU has lost %s%d of its %d NVLinks.",
                                         lost < had ? "about " : "", lost, had);
}

static bool plant_few_channels(tp_trial *trial)
{
    int count = trial->evidence->channels ? trial->evidence->channels : (int)trial->degree;

    trial->settings->max_channels = count;
    return tp_describe_trial(trial, "NCCL uses %s%d channel%s, too few to fill the links.",
                             trial->evidence->channels ? "" : "about ", count, tp_plural(count));
}

/* NCCL opens as many as it thinks the links can carry, so a low count may as well be a symptom. */
static tp_sighting sight_channels(G_GNUC_UNUSED const tp_job *job, const tp_evidence *evidence)
{
    bool hinted = evidence->channels || tp_evidence_setting(evidence, "NCCL_MAX_NCHANNELS") ||
                  tp_evidence_setting(evidence, "NCCL_MAX_CTAS");

    return hinted ? TP_ASKED_FOR : TP_UNSEEN;
}

static bool plant_no_nvls(tp_trial *trial)
{
    trial->settings->nvls = false;
    return tp_job_has_nvls(trial->job) &&
           tp_describe_trial(trial, "NVLS is off, so the NVSwitches do not reduce.");
}

static tp_sighting sight_nvls(G_GNUC_UNUSED const tp_job *job, const tp_evidence *evidence)
{
    return tp_sighting_of(evidence->nvls, TP_NO, tp_setting_is(evidence, "NCCL_NVLS_ENABLE", "0"));
}

const tp_suspect_kind tp_host_suspects[] = {
    {"no-p2p",
     plant_no_p2p,
     sight_p2p,
     {1},
     .check = "Run with NCCL_DEBUG=INFO and grep ' via ': the GPUs of a node are joined via SHM.",
     .fix = "Unset NCCL_P2P_DISABLE and NCCL_P2P_LEVEL, and let every rank see all the node's GPUs. If "
            "'nvidia-smi topo -p2p r' is not OK, set the IOMMU to pass-through."},
    {"split-host",
     plant_split_host,
     sight_split_host,
     {NO_SHM_OR_P2P, NO_SHM},
     .usual_degrees = TP_NONE_USUAL,
     .handicap = 0.1,
     .check = TP_SPLIT_HOST_CHECK,
     .fix = TP_SPLIT_HOST_FIX},
    {"nvls-off",
     plant_no_nvls,
     sight_nvls,
     {1},
     .check = "Run with NCCL_DEBUG=INFO and grep -i nvls: it is not available, or has 0 channels.",
     .fix = "Unset NCCL_NVLS_ENABLE, and run the Fabric Manager that matches the driver."},
    {"acs-redirect",
     plant_acs,
     NULL,
     {1},
     .check = "sudo lspci -vvv | grep ACSCtl: a bridge shows SrcValid+ or ReqRedir+.",
     .fix = "Turn ACS off in the BIOS or with setpci. A virtual machine needs it, so turn on ATS there."},
    {"narrow-slot",
     plant_narrow_slot,
     NULL,
     {2, 4, 8, 16},
     .usual_degrees = 2,
     .handicap = 0.06,
     .check =
         "nvidia-smi --query-gpu=pcie.link.gen.current,pcie.link.width.current --format=csv, under load: a "
         "GPU is below its maximum.",
     .fix = "Reseat the card and its riser, or move it to a full slot. If the host is built so, say so with "
            "--pcie."},
    {"nvlink-degraded",
     plant_lost_nvlinks,
     NULL,
     {1.0 / 6, 1.0 / 3, 0.5, 2.0 / 3, 5.0 / 6, 11.0 / 12, 1},
     .handicap = 0.06,
     .check = "nvidia-smi nvlink --status: some links are inactive.",
     .fix = "Reseat the bridge; on an SXM board, reset the GPUs and restart the Fabric Manager, then call "
            "the vendor."},
    {"few-channels",
     plant_few_channels,
     sight_channels,
     {16, 8, 4, 2, 1},
     .usual_degrees = 4,
     .handicap = 0.08,
     .only_retunes = true,
     .check = "Run with NCCL_DEBUG=INFO and grep 'coll channels': there are few.",
     .fix = "Unset NCCL_MAX_NCHANNELS, NCCL_MAX_CTAS and any NCCL_GRAPH_FILE; or set NCCL_MIN_NCHANNELS "
            "higher."},
    {0},
};
