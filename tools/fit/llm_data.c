/* The published runs of large models, as jobs and workloads. */
#include "tools/fit/llm.h"
#include "tools/fit/table.h"

/* The machines taken for rows that name none. Jobs on NVL72 racks use 64 GPUs of each. */
static const struct {
    const char *gpu;
    const char *input; /* a preset, or a file of the matrices' folder */
    double nic_gbps;
    int nvlink_domain;
} machines[] = {
    {"gb200", "preset:gb200-nvl72", 400, 64},
    {"gb300", "preset:gb300-nvl72", 800, 64},
    {"b200", "preset:dgx-b200", 400, 0},
    {"b300", "preset:dgx-b200", 800, 0},
    {"h100-sxm", "preset:dgx-h100", 400, 0},
    {"a100-sxm", "preset:dgx-a100", 200, 0},
    {"v100-sxm2", "cube-mesh-v100-one-nic.txt", 100, 0},
};

/* What the rows omit, and each framework's source settles. TorchTitan (9dec370) and Nanotron (67c5ebb) sum
 * gradients in 32 bits; Nanotron does so after the backward pass, and ran on EFA. */
typedef struct {
    const char *name;
    const char *attention;
    double gradient_bytes;
    tp_tristate overlap;
    const char *input; /* in place of the GPU's usual machine */
} framework;

static const framework frameworks[] = {
    {"megatron-lm", .attention = "plain"},
    {"torchtitan", .attention = "flash2", .gradient_bytes = 4},
    {"nanotron", .attention = "flash2", .gradient_bytes = 4, .overlap = TP_NO, .input = "preset:aws-p5"},
    {NULL, .attention = "tuned"},
};

/* A run is complete when its machine and its software's settings are all known. */
enum { COMPLETE_WEIGHT = 8, PARTIAL_WEIGHT = 2 };

static int whole(const GPtrArray *table, guint row, const char *column)
{
    return (int)number(table, row, column);
}

static const framework *framework_of(const GPtrArray *table, guint row)
{
    const framework *software = frameworks;

    while (software->name && !cell_is(table, row, "framework", software->name))
        software++;
    return software;
}

static void free_run(gpointer data)
{
    llm_run *run = data;

    tp_groups_free(run->groups);
    tp_job_free(run->job);
    tp_cluster_free(run->cluster);
    g_free(run);
}

static tp_llm_model shape_of(const GPtrArray *table, guint row)
{
    bool gated = cell_is(table, row, "gated_ffn", "1");

    return (tp_llm_model){
        .layers = whole(table, row, "layers"),
        .hidden = whole(table, row, "hidden"),
        .vocabulary = whole(table, row, "vocab"),
        .heads = whole(table, row, "heads"),
        .kv_heads = whole(table, row, "kv_heads"),
        .head_size = whole(table, row, "hidden") / MAX(1, whole(table, row, "heads")),
        .ffn = whole(table, row, "ffn"),
        .gated = gated,
        .tied = !gated,
        .classic = !gated,
    };
}

/* Narayanan et al. (SC 2021) give FLOP/s, by their equation 3. */
static double step_seconds(const GPtrArray *table, guint row)
{
    double hidden = number(table, row, "hidden");
    double sequence = number(table, row, "seq_len");
    double token = hidden * (number(table, row, "layers") * (96 * hidden + 16 * sequence) +
                             6 * number(table, row, "vocab"));

    if (cell(table, row, "step_s"))
        return number(table, row, "step_s");
    return token * sequence * number(table, row, "global_batch") /
           (1e12 * number(table, row, "tflops_per_gpu") * number(table, row, "gpus"));
}

/* Release 26.06 made experts a third faster on Blackwell. Users run the newer software, so the older is not
 * fitted. */
static void classify_bridge(llm_run *run, const GPtrArray *table, guint row)
{
    static const char *const families[2][3] = {
        {"HGX, dense", "HGX, experts", "HGX, experts, superseded"},
        {"NVL72, dense", "NVL72, experts", "NVL72, experts, superseded"}};
    bool experts = cell(table, row, "experts");
    bool superseded = experts && !cell_is(table, row, "gpu", "h100-sxm") &&
                      g_strcmp0(cell(table, row, "framework"), "megatron-bridge-26.06") < 0;

    run->source = "bridge";
    run->family = families[cell_is(table, row, "network", "NVL72 rack")][experts + superseded];
    run->weight = superseded ? 0 : PARTIAL_WEIGHT;
}

/* Returns false for a row that is left out. */
static bool classify(llm_run *run, const GPtrArray *table, guint row)
{
    run->name = cell(table, row, "case");
    run->source = run->family = cell(table, row, "family");
    if (!run->name)
        return false;

    if (run->family) {
        run->weight = COMPLETE_WEIGHT;
    } else if (g_str_has_prefix(run->name, "bridge")) {
        classify_bridge(run, table, row);
    } else if (cell_is(table, row, "framework", "megatron-lm")) {
        run->source = run->family = g_str_has_prefix(run->name, "dlperf") ? "dlperf" : "narayanan";
        run->weight = PARTIAL_WEIGHT;
    } else if (cell_is(table, row, "framework", "nanotron") ||
               cell_is(table, row, "framework", "torchtitan")) {
        run->source = run->family = cell(table, row, "framework");
    }
    return run->source && !cell_is(table, row, "precision", "nvfp4");
}

static tp_workload workload_of(const GPtrArray *table, guint row, const tp_llm_model *shape)
{
    const char *precision = cell(table, row, "precision");
    const framework *software = framework_of(table, row);
    bool named = cell(table, row, "experts");

    return (tp_workload){
        .model = named ? cell(table, row, "model") : NULL,
        .precision = precision && g_strrstr(precision, "fp8") ? "fp8" : precision,
        .gradient_bytes = software->gradient_bytes,
        .overlap = software->overlap,
        .llm = {.shape = named ? NULL : shape,
                .tp = whole(table, row, "tp"),
                .pp = whole(table, row, "pp"),
                .cp = whole(table, row, "cp"),
                .ep = whole(table, row, "ep"),
                .interleave = whole(table, row, "interleave"),
                .global_batch = whole(table, row, "global_batch"),
                .micro_batch = whole(table, row, "micro_batch"),
                .sequence = whole(table, row, "seq_len"),
                .recompute = cell(table, row, "recompute"),
                .shard = cell(table, row, "sharding"),
                .attention =
                    cell(table, row, "attention") ? cell(table, row, "attention") : software->attention},
    };
}

static tp_cluster *cluster_of(const tp_catalog *catalog, const char *folder, const GPtrArray *table,
                              guint row, tp_error *error)
{
    const char *input = cell(table, row, "matrix");
    int node_gpus = cell(table, row, "gpus_per_node") ? MAX(1, whole(table, row, "gpus_per_node")) : 8;
    tp_system_options options = {.gpu = cell(table, row, "gpu"),
                                 .nodes = MAX(1, whole(table, row, "gpus") / node_gpus),
                                 .nic_rate = number(table, row, "nic_gbps") * 1e9 / 8};

    for (size_t i = 0; !input && i < G_N_ELEMENTS(machines); i++) {
        if (!cell_is(table, row, "gpu", machines[i].gpu))
            continue;
        input = framework_of(table, row)->input ? framework_of(table, row)->input : machines[i].input;
        options.nic_rate = machines[i].nic_gbps * 1e9 / 8;
        options.nvlink_domain = machines[i].nvlink_domain;
        options.pcie = machines[i].nic_gbps > 400 ? "gen6x16" : NULL;
    }

    g_autofree char *path = g_build_filename(folder, "matrices", input, NULL);
    return tp_cluster_load(catalog,
                           (const char *[]){input && g_str_has_prefix(input, "preset:") ? input : path, NULL},
                           &options, error);
}

/* TorchTitan's H100s have 96 GB at 2.4 TB/s, and draw 500 W. Its authors put their peak between the NVL's and
 * the SXM's; this takes the NVL's. */
static tp_gpu_model capped_h100(const tp_catalog *catalog, tp_error *error)
{
    tp_gpu_model gpu = *tp_catalog_gpu(catalog, "h100-nvl", error);

    gpu.memory_rate = 2.4e12;
    return gpu;
}

static bool set_up(llm_run *run, const tp_catalog *catalog, const char *folder, const GPtrArray *table,
                   guint row, tp_error *error)
{
    tp_llm_model shape = shape_of(table, row);
    tp_workload workload = workload_of(table, row, &shape);
    tp_job_options options = {.devices = whole(table, row, "gpus") == 1 ? "0" : NULL};
    tp_llm_estimate estimate;

    run->seconds = step_seconds(table, row);
    run->cluster = cluster_of(catalog, folder, table, row, error);
    run->job = run->cluster ? tp_job_new(run->cluster, &options, error) : NULL;
    run->groups = run->job ? tp_groups_new(run->job) : NULL;
    if (!run->job || !tp_llm_run_init(&run->settings, run->job, &workload, error) ||
        !tp_find_layouts(&run->settings, run->groups, 0, &estimate, 1, error))
        return false;
    run->settings.given = estimate.layout;
    if (cell_is(table, row, "framework", "torchtitan"))
        run->settings.gpu = capped_h100(catalog, error);
    return true;
}

static bool add_runs(GPtrArray *runs, const tp_catalog *catalog, const char *folder, const GPtrArray *table,
                     GError **error)
{
    for (guint row = 1; table && row < table->len; row++) {
        llm_run run = {0};
        tp_error refusal;
        if (!classify(&run, table, row))
            continue;

        bool sound = set_up(&run, catalog, folder, table, row, &refusal);
        g_ptr_array_add(runs, g_memdup2(&run, sizeof run));
        if (!sound) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: %s", run.name, refusal.message);
            return false;
        }
    }
    return table;
}

GPtrArray *load_llm_runs(const tp_catalog *catalog, GPtrArray *tables, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_run);
    g_autofree char *training = g_build_filename(folder, "training", NULL);

    if (!add_runs(runs, catalog, training, load_table(tables, training, "llm.tsv", error), error) ||
        !add_runs(runs, catalog, training, load_table(tables, training, "llm-unscored.tsv", error), error))
        return NULL;
    return g_steal_pointer(&runs);
}
