#include "planners/verdict.h"

#include "planners/findings.h"
#include "planners/pace.h"
#include "planners/scaling.h"
#include "planners/subset.h"
#include "topo/nvlinks.h"

#include <math.h>

static void append_rate(GString *text, double rate)
{
    g_string_append_printf(text, "%.*f GB/s", (rate < 99.95 * TP_GIGA) + (rate < TP_GIGA), rate / TP_GIGA);
}

static void append_speedup(GString *text, double speedup)
{
    g_string_append_printf(text, "%.*fx", speedup < 99.95, speedup);
}

static int decimals_of_gain(double gain)
{
    return (gain < 10) + (gain < 1.5);
}

static char *describe_hardware(const tp_job *job)
{
    g_autoptr(GPtrArray) models = g_ptr_array_new();
    g_autoptr(GArray) counts = g_array_new(false, true, sizeof(int));
    GString *text = g_string_new(NULL);
    bool assumed = false;

    for (guint i = 0; i < job->layouts->len; i++) {
        for (int member = 0; member < tp_job_layout(job, i)->size; member++) {
            const tp_part *gpu = tp_layout_gpu(tp_job_layout(job, i), member);
            guint index = models->len;
            if (!g_ptr_array_find(models, gpu->model, &index))
                g_ptr_array_add(models, (gpointer)gpu->model);
            g_array_index(g_array_set_size(counts, models->len), int, index) +=
                tp_job_layout(job, i)->island_count;
            assumed |= gpu->model_origin == TP_ASSUMED;
        }
    }
    for (guint i = 0; i < models->len; i++)
        g_string_append_printf(text, "%s%d x %s", i ? " + " : "", g_array_index(counts, int, i),
                               ((const tp_gpu_model *)models->pdata[i])->title);
    if (assumed)
        g_string_append(text, " (model assumed)");
    if (job->nodes > 1)
        g_string_append_printf(text, " in %d nodes", job->nodes);
    return g_string_free(text, false);
}

/* By the percentage that the tables show. */
static const char *judge_efficiency(double efficiency)
{
    long percent = lround(100 * efficiency);

    if (percent >= 85)
        return "well";
    return percent >= 65 ? "fairly well" : "poorly";
}

static const char *judge(const tp_scaling *scaling)
{
    return judge_efficiency(tp_whole_job(scaling)->efficiency);
}

static const char *subject_of(const tp_scaling *scaling)
{
    return scaling->name ? scaling->name : "This workload";
}

static void append_workload(GString *text, const tp_scaling *scaling)
{
    const tp_scaling_row *row = tp_whole_job(scaling);

    if (!scaling->fits_in_memory)
        g_string_append_printf(
            text, "%s does not fit in the memory of these %d GPUs. If it did, it would scale %s: ",
            subject_of(scaling), row->gpus, judge(scaling));
    else
        g_string_append_printf(text, "%s scales %s on these %d GPUs: ", subject_of(scaling), judge(scaling),
                               row->gpus);
    append_speedup(text, row->speedup);
    g_string_append_printf(text, " the speed of one GPU%s, with %.0f%% of the time lost to communication.",
                           scaling->llm ? " that had memory enough" : "", 100 * row->communication_share);
    if (scaling->llm && scaling->fits_in_memory)
        g_string_append_printf(text, " It %s %s tokens a second.",
                               scaling->llm->serving ? "generates" : "trains on",
                               tp_format_count(scaling->llm->layouts->tokens_per_second).text);
}

/* Of the last workload; 0 where accumulating gradients gains little. */
static double accumulated_speedup(const tp_analysis *analysis)
{
    for (int i = 0; i < analysis->remedy_count; i++)
        if (g_str_equal(analysis->remedies[i].id, "accumulate"))
            return analysis->remedies[i].speedup;
    return 0;
}

static void append_scaling(GString *text, const tp_analysis *analysis)
{
    const tp_scaling *light = analysis->workloads[0];
    const tp_scaling *heavy = analysis->workloads[analysis->workload_count - 1];

    if (light == heavy) {
        append_workload(text, light);
        return;
    }

    double accumulated = accumulated_speedup(analysis);
    g_string_append_printf(text, "These %d GPUs scale %s", analysis->gpus, judge(light));
    if (accumulated > 0 && judge_efficiency(accumulated / analysis->gpus) != judge(heavy))
        g_string_append(text, " on light workloads, and on heavy ones it depends on the batch");
    else if (judge(light) != judge(heavy))
        g_string_append_printf(text, " on light workloads, and %s on heavy ones at a small batch",
                               judge(heavy));
    g_string_append(text, ": ");
    append_speedup(text, tp_whole_job(light)->speedup);
    g_string_append_printf(text, " on %s, and ", light->name);
    append_speedup(text, tp_whole_job(heavy)->speedup);
    g_string_append_printf(text, " on %s at batch %d%s", heavy->name, heavy->batch,
                           tp_whole_job(heavy)->speedup < 0.95 ? " (slower than one GPU)" : "");
    if (accumulated > 0) {
        g_string_append(text, " or ");
        append_speedup(text, accumulated);
        g_string_append(text, " with gradients accumulated");
    }
    g_string_append_c(text, '.');
}

static void append_lone_gpu(GString *text, const tp_scaling *scaling)
{
    if (!scaling->fits_in_memory)
        g_string_append_printf(text, "%s does not fit in the memory of this GPU. ", subject_of(scaling));
    g_string_append(
        text,
        "One GPU exchanges nothing, so no link holds it back; --nodes N shows how several would scale.");
}

static void append_bandwidth(GString *text, const tp_job *job, const tp_analysis *analysis)
{
    g_string_append(text, " All-Reduce reaches ");
    append_rate(text, analysis->allreduce.bus_bandwidth);
    for (int i = 0; i < analysis->alternative_count; i++) {
        g_string_append(text, i ? "; " : " (");
        append_rate(text, analysis->alternatives[i].bus_bandwidth);
        g_string_append_printf(text, " %s%s", analysis->alternatives[i].condition,
                               i + 1 < analysis->alternative_count ? "" : ")");
    }

    const char *threads = tp_pacing_threads(job, TP_ALLREDUCE, &analysis->allreduce);
    if (threads)
        g_string_append_printf(text, ", set by %s.", threads);
    else
        g_string_append_printf(text, ", set by %s%s%s%s.", analysis->allreduce.bottleneck.description,
                               analysis->nodes > 1 ? " (" : "",
                               analysis->nodes > 1 ? analysis->allreduce.bottleneck.address : "",
                               analysis->nodes > 1 ? ")" : "");
}

static const char *why_slower(const tp_layout *all, const tp_layout *few)
{
    if (!tp_rings_use_pcie(few))
        return "has to leave NVLink";
    if (few->ring_loops < all->ring_loops)
        return "has to loop through the network";
    if (few->ring_hops[TP_VIA_MEMORY] == 0 && all->ring_hops[TP_VIA_MEMORY] > 0)
        return "has to pass through host memory";
    return "sends more that way";
}

/* Why a PCIe host is slower with all its GPUs than with four, where it is. */
static void append_fewer_gpus(GString *text, const tp_analysis *analysis, const tp_job *job)
{
    enum { FEW = 4, EFFORT = 200 };
    const double least_ratio = 1.15;
    if (job->nodes > 1 || job->ranks <= FEW || !tp_rings_use_pcie(tp_job_layout(job, 0)))
        return;

    int node = job->islands[0].first_node;
    guint64 *gpus = g_new0(guint64, job->cluster->node_count);
    tp_error unused;
    gpus[node] =
        tp_best_subset(tp_cluster_graph(job->cluster, node), job->settings, job->gpus[node], FEW, EFFORT);
    g_autoptr(tp_job) few = tp_job_of(job->cluster, job->settings, gpus, &unused);
    double rate = tp_peak_bandwidth(few, TP_ALLREDUCE);
    if (rate < least_ratio * analysis->allreduce.bus_bandwidth)
        return;

    g_autofree char *numbers = tp_format_gpus(few->gpus[node]);
    g_string_append_printf(text, " GPUs %s alone reach ", numbers);
    append_rate(text, rate);
    g_string_append_printf(text, ": a ring through all %d %s.", job->ranks,
                           why_slower(tp_job_layout(job, 0), tp_job_layout(few, 0)));
}

static void append_gain(GString *text, const char *condition, const tp_finding *finding)
{
    g_string_append_printf(text, " %s, %s would be %.*f times as fast.", condition,
                           tp_collective_title(finding->collective), decimals_of_gain(finding->gain),
                           finding->gain);
}

static bool slows_allreduce(const tp_finding *finding)
{
    return finding && finding->collective == TP_ALLREDUCE && finding->gain >= TP_LEAST_GAIN;
}

/* The costliest to All-Reduce, of which the verdict speaks, or else the costliest. NULL if there is none. */
static const tp_finding *chief_finding(const tp_analysis *analysis, tp_severity severity)
{
    const tp_finding *chief = NULL;

    for (int i = 0; i < analysis->finding_count && !slows_allreduce(chief); i++) {
        const tp_finding *finding = &analysis->findings[i];
        if (finding->severity == severity && (!chief || slows_allreduce(finding)))
            chief = finding;
    }
    return chief;
}

/* Returns whether they slow All-Reduce. */
static bool append_faults(GString *text, const tp_analysis *analysis)
{
    const tp_finding *chief = chief_finding(analysis, TP_FAULT);
    const tp_finding *all = chief;

    for (int i = 0; i < analysis->finding_count; i++)
        if (g_str_equal(analysis->findings[i].id, "all-faults"))
            all = &analysis->findings[i];

    if (analysis->fault_count > 1)
        g_string_append_printf(text, "\nThere are %d faults. The costliest: %s", analysis->fault_count,
                               chief->message);
    else
        g_string_append_printf(text, "\nThere is a fault: %s", chief->message);
    if (chief->gain >= TP_LEAST_GAIN)
        append_gain(text, "Without that", chief);
    if (all->gain >= TP_LEAST_GAIN * chief->gain)
        append_gain(text, "Without any of the faults", all);
    return slows_allreduce(chief) || slows_allreduce(all);
}

static void append_findings(GString *text, const tp_analysis *analysis, const char *input)
{
    const tp_finding *limit = chief_finding(analysis, TP_LIMIT);

    if (!analysis->fault_count)
        g_string_append_printf(text, "\nThere is no fault visible in this %s.", input);
    else if (append_faults(text, analysis) || !slows_allreduce(limit))
        return;
    if (!limit)
        return;
    g_string_append_printf(
        text, "%s %s",
        analysis->fault_count ? "\nAll-Reduce loses more to a limit:" : " The chief limit:", limit->message);
    append_gain(text, "Without that", limit);
}

/* Which of the things that a matrix leaves out the inputs show, in the job's first machine. */
typedef struct {
    bool links, acs, p2p, nic_rates;
} sightings;

static sightings sightings_of(const tp_job *job)
{
    const tp_machine *machine = tp_job_layout(job, 0)->hosts[0].graph->machine;
    sightings seen = {.nic_rates = !tp_machine_count(machine, TP_NIC)};

    for (int index = 0; index < (int)machine->parts->len; index++) {
        const tp_part *part = tp_machine_part(machine, index);
        seen.links |= part->kind == TP_GPU && part->bus_id && part->pcie_origin >= TP_INFERRED;
        seen.acs |= part->acs != TP_UNSTATED;
        seen.p2p |= part->p2p_allowed || part->p2p_denied;
        seen.nic_rates |= part->rate_origin >= TP_READ;
    }
    return seen;
}

/* Whether the job's machines are known from more than a matrix or a description. */
static bool has_evidence(const tp_job *job)
{
    sightings seen = sightings_of(job);

    return seen.acs || seen.p2p || (seen.links && job->cluster->facts->from_matrix) ||
           tp_job_layout(job, 0)->hosts[0].graph->machine->layout_origin == TP_ASSUMED;
}

static const char *unseen_in_evidence(const tp_job *job)
{
    sightings seen = sightings_of(job);
    g_autofree char *sentence = g_strconcat(
        "These inputs do not show ", seen.links ? "" : "PCIe link speeds and widths, ",
        seen.acs ? "" : "ACS, ", seen.p2p ? "" : "whether P2P works, ", seen.nic_rates ? "" : "NIC rates, ",
        "link errors, NCCL's settings, throttling, or a slow data loader.", NULL);

    return g_intern_string(sentence);
}

void tp_pronounce(tp_analysis *analysis, const tp_job *job)
{
    GString *text = g_string_new(NULL);

    if (analysis->gpus > 1) {
        append_scaling(text, analysis);
        append_bandwidth(text, job, analysis);
        append_fewer_gpus(text, analysis, job);
    } else {
        append_lone_gpu(text, analysis->workloads[0]);
    }
    if (has_evidence(job)) {
        append_findings(text, analysis, "evidence");
        analysis->unseen = unseen_in_evidence(job);
    } else if (job->cluster->facts->from_matrix) {
        append_findings(text, analysis, "matrix");
        analysis->unseen =
            "A matrix cannot show PCIe link speeds and widths, ACS or the IOMMU, whether P2P and "
            "GPUDirect work, NIC rates, NCCL's settings, throttling, or a slow data loader.";
    } else {
        append_findings(text, analysis, "description");
        analysis->unseen = "A description cannot show ACS or the IOMMU, link errors, NCCL's settings, "
                           "throttling, or a slow data loader.";
    }
    analysis->hardware = describe_hardware(job);
    analysis->verdict = g_string_free(text, false);
}

char *tp_contrast(const tp_analysis *a, const char *a_name, const tp_analysis *b, const char *b_name)
{
    if (a->gpus < 2 || b->gpus < 2)
        return g_strdup_printf("%s has one GPU, so it has no All-Reduce to compare.",
                               a->gpus < 2 ? a_name : b_name);
    if (a->allreduce.bus_bandwidth > b->allreduce.bus_bandwidth)
        return tp_contrast(b, b_name, a, a_name); /* NOLINT(readability-suspicious-call-argument) */

    double ratio = b->allreduce.bus_bandwidth / a->allreduce.bus_bandwidth;
    if (ratio < 1.02)
        return g_strdup_printf("%s and %s run All-Reduce equally fast.", a_name, b_name);

    const tp_bottleneck *slow = &a->allreduce.bottleneck;
    const tp_bottleneck *fast = &b->allreduce.bottleneck;
    return g_strdup_printf("All-Reduce is %.*f times as fast on %s as on %s. The difference lies in %s (%s) "
                           "on %s; on %s the pace is set by %s (%s).",
                           decimals_of_gain(ratio), ratio, b_name, a_name, slow->description, slow->address,
                           a_name, b_name, fast->description, fast->address);
}
