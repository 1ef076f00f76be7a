#include "collectives/survey.h"

#include "collectives/job.h"
#include "collectives/transport.h"
#include "topo/rails.h"

#include <math.h>

enum { MOST_CHANNELS = 16 };

/* NCCL plans with 24 GB/s for a NIC of 25, and with 20 for an NVLink of 25. */
static const double planned_nic_share = 0.96;
static const double planned_nvlink_share = 0.8;

static void survey_ports(const tp_layout *layout, tp_survey *survey)
{
    double fastest = 0;

    for (int port = 0; port < (int)layout->ports->len; port++) {
        const tp_part *nic = tp_layout_nic(layout, port);
        int head = tp_layout_port(layout, port)->head;
        survey->gpudirect &= tp_uses_gpudirect(layout, head, port);
        survey->ll128_safe &= tp_port_distance(layout, head, port) <= TP_PATH_PXB ||
                              tp_layout_gpu(layout, head)->model->c2c_rate > 0;
        fastest = MAX(fastest, tp_bonds_use_one_port(layout->settings, layout->network) ? tp_port_rate(nic)
                                                                                        : nic->rate);
    }

    double rate = planned_nic_share * fastest * layout->ports->len;
    if (rate < survey->network_rate ||
        (rate == survey->network_rate && (int)layout->ports->len < survey->ports)) {
        survey->network_rate = rate;
        survey->ports = (int)layout->ports->len;
    }
}

/* Whether the rings cross PCIe other than in their loops. */
static bool joins_by_pcie(const tp_layout *layout)
{
    return (layout->ring_hops[TP_VIA_PCIE] + layout->ring_hops[TP_VIA_MEMORY]) * layout->size >
           layout->ring_loops * (1 + 1e-9);
}

static int compute_capability(const tp_gpu_model *model)
{
    return g_str_has_prefix(model->target, "sm") ? (int)g_ascii_strtoll(model->target + 2, NULL, 10) : 0;
}

const tp_gpu_model *tp_oldest_model(const tp_job *job)
{
    const tp_gpu_model *oldest = tp_job_first_model(job);

    for (guint i = 0; i < job->layouts->len; i++) {
        for (int member = 0; member < tp_job_layout(job, i)->size; member++) {
            const tp_gpu_model *model = tp_layout_gpu(tp_job_layout(job, i), member)->model;
            if (model != oldest && compute_capability(model) < compute_capability(oldest))
                oldest = model;
        }
    }
    return oldest;
}

/* Across a network there is at most a channel for each NIC. NCCL then halves fast ones, unless Hopper or a
 * later GPU has more than four: those take every NIC instead. */
static int count_channels(const tp_job *job, const tp_survey *survey)
{
    static const double fast = 25e9;
    double rate = MIN(survey->local_rate, survey->network_rate);
    double channels = fmax(1, round(rate / job->architecture->tuning->channel_rate));

    if (survey->nodes > 1) {
        channels = MIN(survey->looped ? 1 : survey->ports, channels);
        bool enough = compute_capability(job->oldest) > 80 && channels > 4 && rate < 2 * fast * channels;
        if (enough)
            channels = survey->ports;
        else if (rate >= fast * channels)
            channels *= 2;
    }
    return (int)MIN(channels, MOST_CHANNELS);
}

tp_survey tp_survey_job(const tp_job *job)
{
    const tp_tuning *tuning = job->architecture->tuning;
    tp_survey survey = {
        .local_rate = HUGE_VAL,
        .network_rate = HUGE_VAL,
        .on_nvlink = true,
        .gpudirect = true,
        .ll128_safe = tuning->ll128 && job->settings->version >= TP_NCCL_WITH_LL128,
    };

    for (guint i = 0; i < job->layouts->len; i++) {
        const tp_layout *layout = tp_job_layout(job, i);
        survey.local_rate = MIN(survey.local_rate, layout->ring_rate);
        survey.nodes += layout->island_count * tp_layout_nccl_nodes(layout);
        survey.looped |= layout->ring_loops > 0;
        survey.gpudirect &= layout->ring_loops == 0 || layout->ring_hops[TP_VIA_MEMORY] == 0;
        survey.members = MAX(survey.members, layout->size);
        survey.multi_node_nvlink |= layout->host_count > 1;
        survey.ll128_safe &= !joins_by_pcie(layout);
        survey.on_nvlink &= !tp_rings_use_pcie(layout);
        if (job->island_count > 1)
            survey_ports(layout, &survey);
    }
    survey.ll128_safe &= survey.gpudirect;
    survey.simple_only =
        survey.nodes > 1 && survey.gpudirect && compute_capability(job->oldest) < job->network->simple_before;
    if (survey.on_nvlink && survey.members > 1 && job->oldest->link && !job->settings->line_rate)
        survey.local_rate *= planned_nvlink_share / job->oldest->link->efficiency;

    survey.channels = count_channels(job, &survey);
    return survey;
}
