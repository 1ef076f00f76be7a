/* Findings that need no repair: on other jobs than this one, on the workload, and from the readers' notes. */
#include "planners/findings.h"
#include "planners/subset.h"
#include "topo/assumptions.h"
#include "topo/nvlinks.h"

#include <math.h>

static const double least_noted_gain = 1.15;
static const double least_gpu_spread = 1.05;

/* The search is kept short: a suggestion need not be the best, since its gain is predicted in full. */
enum { EFFORT = 800, LARGEST_SMALL_JOB = 4 };

char *tp_selection_fix(guint64 gpus)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (; gpus; gpus &= gpus - 1)
        g_string_append_printf(list, "%s%d", list->len ? "," : "", tp_lowest_gpu(gpus));
    return g_strdup_printf("Set CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=%s.", list->str);
}

/* Launchers hand a small job the first GPUs, which need not be the best. */
static void note_smaller_job(GArray *findings, const tp_job *job, int count)
{
    int node = job->islands[0].first_node;
    tp_error unused;
    g_autoptr(tp_job) first = tp_job_prefix(job, count, &unused);
    guint64 *gpus = g_new0(guint64, job->cluster->node_count);

    gpus[node] =
        tp_best_subset(tp_cluster_graph(job->cluster, node), job->settings, job->gpus[node], count, EFFORT);
    g_autoptr(tp_job) best = tp_job_of(job->cluster, job->settings, gpus, &unused);
    double before = tp_peak_bandwidth(first, TP_ALLREDUCE);
    double after = tp_peak_bandwidth(best, TP_ALLREDUCE);
    if (before == 0 || after < before * least_noted_gain)
        return;

    g_autofree char *these = tp_format_gpus(best->gpus[node]);
    g_autofree char *those = tp_format_gpus(first->gpus[node]);
    tp_finding finding = {
        .id = "better-subset",
        .severity = TP_NOTE,
        .message = g_strdup_printf("For a job of %d GPUs, GPUs %s are better joined than GPUs %s.", count,
                                   these, those),
        .fix = tp_selection_fix(best->gpus[node]),
        .gain = after / before,
        .bus_bandwidth = after,
    };
    g_array_append_val(findings, finding);
}

static void note_memory(GArray *findings, const tp_training *training)
{
    g_autofree char *title = tp_training_title(training);

    tp_add_finding(
        findings, "out-of-memory", TP_NOTE, 1,
        g_strdup_printf("%s would not fit in the GPUs' memory.", title),
        g_strdup(
            "Use a smaller batch and accumulate gradients, or shard the model and the optimizer's state."));
}

/* Infinite when the job cannot run. */
static double step_seconds(const tp_training *training, const tp_job *job)
{
    tp_scaling_row row;
    tp_error unused;

    return job && tp_training_step(training, job, &row, &unused) ? row.step_seconds : HUGE_VAL;
}

static double step_by_algorithm(const tp_training *training, const tp_job *job, tp_nccl_algorithm algorithm)
{
    tp_settings settings = *job->settings;
    tp_job forced = tp_job_retuned(job, &settings);

    settings.algorithms[TP_ALLREDUCE] = 1U << algorithm;
    return step_seconds(training, &forced);
}

/* NCCL picks by its own estimate, which can miss at the size of the gradients' buckets. */
static void note_algorithm(GArray *findings, const tp_job *job, const tp_training *training)
{
    static const tp_nccl_algorithm rivals[] = {TP_NCCL_RING, TP_NCCL_TREE, TP_NCCL_NVLS, TP_NCCL_NVLS_TREE};
    double usual = step_seconds(training, job);
    double best = usual / least_noted_gain;
    const char *name = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(rivals); i++) {
        double seconds = step_by_algorithm(training, job, rivals[i]);
        name = seconds < best ? tp_nccl_algorithm_names[rivals[i]] : name;
        best = MIN(best, seconds);
    }
    if (!name)
        return;

    g_autofree char *title = tp_training_title(training);
    tp_add_finding(
        findings, "nccl-algorithm", TP_NOTE, 1,
        g_strdup_printf(
            "Training (%s) is predicted to be %.0f%% faster with %s than with the algorithm that NCCL picks.",
            title, 100 * (usual / best - 1), name),
        g_strdup_printf(
            "Try NCCL_ALGO=%s, and measure the step. From NCCL 2.24, write NCCL_ALGO=allreduce:%s, "
            "which leaves the other collectives alone.",
            name, name));
}

static const tp_gpu_model *model_at(const tp_job *job, tp_gpu_address address)
{
    return tp_machine_gpu(tp_facts_machine_of(job->cluster->facts, address.node), address.gpu)->model;
}

/* The address (tp_gpu_address) of one GPU of each model in the job. */
static GArray *sample_models(const tp_job *job)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *samples = g_array_new(false, false, sizeof(tp_gpu_address));

    for (const tp_island *island = job->islands; island->layout; island++) {
        if (!g_hash_table_add(seen, (gpointer)island->layout))
            continue;
        for (int member = 0; member < island->layout->size; member++) {
            tp_gpu_address address = tp_job_gpu(job, island->first_rank + member);
            if (g_hash_table_add(seen, (gpointer)model_at(job, address)))
                g_array_append_val(samples, address);
        }
    }
    return samples;
}

static double step_alone(const tp_training *training, const tp_job *job, tp_gpu_address address)
{
    guint64 *gpus = g_new0(guint64, job->cluster->node_count);
    tp_error unused;

    gpus[address.node] = tp_gpu_bit(address.gpu);
    g_autoptr(tp_job) alone = tp_job_of(job->cluster, job->settings, gpus, &unused);
    return step_seconds(training, alone);
}

static void note_mixed_gpus(GArray *findings, const tp_job *job, const tp_training *training)
{
    g_autoptr(GArray) samples = sample_models(job);
    const char *slowest = "";
    const char *fastest = "";
    double longest = 0;
    double shortest = HUGE_VAL;

    for (guint i = 0; samples->len > 1 && i < samples->len; i++) {
        tp_gpu_address address = g_array_index(samples, tp_gpu_address, i);
        double seconds = step_alone(training, job, address);
        slowest = seconds > longest ? model_at(job, address)->title : slowest;
        fastest = seconds < shortest ? model_at(job, address)->title : fastest;
        longest = MAX(longest, seconds);
        shortest = MIN(shortest, seconds);
    }
    if (longest >= shortest * least_gpu_spread)
        tp_add_finding(
            findings, "mixed-gpus", TP_NOTE, 1,
            g_strdup_printf("The slowest GPUs set the step time of all: the %s takes %.2f times as long "
                            "for a step as the %s.",
                            slowest, longest / shortest, fastest),
            g_strdup("Keep each job on one model of GPU, or give the slower ones smaller batches."));
}

static const struct {
    const char *start, *id;
    tp_severity severity;
    const char *fix;
} alarms[] = {
    {TP_DRIVER_FAULT, "nvidia-smi-error", TP_FAULT, TP_DRIVER_FIX},
    {TP_CONTRADICTION, "contradiction", TP_NOTE,
     "Take all the outputs from one machine at one time, as 'topoplan collect' does."},
    {TP_STRAY_ACS, "acs-somewhere", TP_NOTE,
     "Give all of 'sudo lspci -vvv', which shows whether the GPUs' traffic crosses those ports."},
};

/* A finding for each kind of the readers' notes that is one. The first of a kind is spelled out; the
 * assumptions list them all. */
static void add_alarms(GArray *findings, const tp_facts *facts)
{
    for (size_t kind = 0; kind < G_N_ELEMENTS(alarms); kind++) {
        const char *first = NULL;
        int count = 0;
        for (guint i = 0; i < facts->notes->len; i++)
            if (g_str_has_prefix(facts->notes->pdata[i], alarms[kind].start) && !count++)
                first = facts->notes->pdata[i];
        if (!count)
            continue;

        tp_add_finding(findings, alarms[kind].id, alarms[kind].severity, 1,
                       count > 1 ? g_strdup_printf("%s The assumptions list %d more.", first, count - 1)
                                 : g_strdup(first),
                       g_strdup(alarms[kind].fix));
    }
}

void tp_add_job_notes(GArray *findings, const tp_job *job, const tp_training *training)
{
    for (int count = 2; job->nodes == 1 && count < job->ranks && count <= LARGEST_SMALL_JOB; count *= 2)
        note_smaller_job(findings, job, count);
    add_alarms(findings, job->cluster->facts);
    note_mixed_gpus(findings, job, training);
    note_algorithm(findings, job, training);
    if (!tp_training_fits(training, job))
        note_memory(findings, training);
}
