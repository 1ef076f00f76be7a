/* A step's time and memory against published formulas, and the search against trying everything. */
#include "planners/llm_search.h"
#include "tests/support/system.h"

#include <math.h>

/* GPT-3's layers, with so small a vocabulary that the formulas, which leave it out, hold. */
static const tp_llm_model bare_gpt = {.layers = 96,
                                      .hidden = 12288,
                                      .vocabulary = 1,
                                      .heads = 96,
                                      .kv_heads = 96,
                                      .head_size = 128,
                                      .ffn = 4 * 12288,
                                      .classic = true};

static tp_llm_estimate estimate_on(const test_setup *setup, const tp_workload *workload, bool talking)
{
    g_autoptr(test_system) system = test_system_new(setup);
    g_autoptr(tp_groups) groups = talking ? tp_groups_new(system->job) : NULL;
    tp_llm_run run;
    tp_error error;

    g_assert_true(tp_llm_run_init(&run, system->job, workload, &error));
    return tp_estimate_layout(&run, groups, &run.given);
}

static tp_llm_estimate estimate_gpt(tp_llm_options options, bool talking)
{
    options.shape = &bare_gpt;
    options.sequence = 2048;
    return estimate_on(IDEAL("preset:dgx-a100", {.nodes = 8}),
                       &(tp_workload){.overlap = TP_NO, .llm = options}, talking);
}

/* Narayanan et al. (2021): (p - 1) / (v m) of the ideal time. */
static void test_bubble(void)
{
    for (int interleave = 1; interleave <= 4; interleave++) {
        tp_llm_estimate step = estimate_gpt(
            (tp_llm_options){.tp = 8, .pp = 8, .interleave = interleave, .global_batch = 16}, false);
        assert_near(step.seconds[TP_TIME_BUBBLE] / step.seconds[TP_TIME_COMPUTE], 7.0 / (interleave * 16),
                    0.02);
    }
}

/* Korthikanti et al. (2022), table 2, and their factor for interleaving. One layer is whole while it is
 * redone. */
static void test_activations(void)
{
    const double state = 2048.0 * 12288;
    const double scores = 5 * 96 * 2048.0 / 12288;
    const struct {
        const char *recompute;
        tp_tristate sequence_parallel;
        double kept, redone;
    } cases[] = {
        {"none", TP_NO, 10 + (24 + scores) / 8, 0},      {"none", TP_YES, (34 + scores) / 8, 0},
        {"selective", TP_NO, 10 + 24.0 / 8, scores / 8}, {"selective", TP_YES, 34.0 / 8, scores / 8},
        {"full", TP_NO, 2, 8 + (24 + scores) / 8},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        tp_llm_estimate step = estimate_gpt((tp_llm_options){.tp = 8,
                                                             .pp = 8,
                                                             .interleave = 3,
                                                             .global_batch = 64,
                                                             .attention = "plain",
                                                             .recompute = cases[i].recompute,
                                                             .sequence_parallel = cases[i].sequence_parallel},
                                            false);
        assert_near(step.bytes[TP_MEMORY_ACTIVATIONS],
                    state * (96 * (1 + 7.0 / 24) * cases[i].kept + cases[i].redone), 1e-9);
    }
}

/* Of the 34 bytes for each number of the hidden state, 12 are the inputs of three products. Megatron Bridge
 * runs this layout of Llama 3 70B on GB300. */
static void test_fp8_keeps_narrow_inputs(void)
{
    const test_setup *node = SETUP("preset:dgx-h100");
    tp_workload wide = {.llm = {.shape = &bare_gpt, .tp = 8, .global_batch = 1, .sequence = 2048}};
    tp_workload narrow = wide;
    tp_workload published = {.model = "llama3-70b",
                             .precision = "fp8",
                             .llm = {.tp = 1, .pp = 4, .interleave = 5, .global_batch = 256}};

    narrow.precision = "fp8";
    assert_near(estimate_on(node, &narrow, false).bytes[TP_MEMORY_ACTIVATIONS] /
                    estimate_on(node, &wide, false).bytes[TP_MEMORY_ACTIVATIONS],
                28.0 / 34, 1e-6);
    g_assert_true(estimate_on(SETUP("preset:gb300-nvl72", {.nodes = 16}), &published, false).fits);
}

/* 94 layers on eight stages: the second has 12 where the first has 11, but one micro-batch less. Megatron
 * Bridge runs the other layout, of 126 layers on 16 stages, on GB200. */
static void test_short_first_stage(void)
{
    tp_llm_model shorter = bare_gpt;
    tp_workload uneven = {.llm = {.shape = &shorter, .tp = 8, .pp = 8, .global_batch = 64, .sequence = 2048}};
    tp_workload published = {.model = "llama3-405b",
                             .precision = "fp8",
                             .llm = {.tp = 4, .pp = 16, .interleave = 4, .global_batch = 1536}};

    shorter.layers = 94;
    assert_near(
        estimate_on(SETUP("preset:dgx-a100", {.nodes = 8}), &uneven, false).bytes[TP_MEMORY_ACTIVATIONS],
        7 * 12 * 2048.0 * 12288 * 34 / 8, 1e-9);
    g_assert_true(estimate_on(SETUP("preset:gb200-nvl72", {.nodes = 64}), &published, false).fits);
}

/* Rajbhandari et al. (2020), figure 1, in bytes for each parameter; and their volumes of traffic, 2 or 3
 * times the model. What is sharded has two of the 96 layers whole. */
static void test_zero(void)
{
    const double at_work = 2 * 2.0 / 96;
    const double bytes[] = {16, 4 + 12.0 / 64, 2 + 14.0 / 64 + at_work, 16.0 / 64 + 2 * at_work};
    const double volumes[] = {2, 2, 2, 3};
    double parameters = tp_llm_parameters(&bare_gpt);
    const test_setup *cluster = IDEAL("preset:dgx-a100", {.nodes = 8});
    double gathering = 2 * parameters / test_predict(cluster, TP_ALLGATHER, NULL).algorithm_bandwidth;

    for (tp_shard shard = TP_SHARD_NONE; shard <= TP_SHARD_FSDP; shard++) {
        tp_llm_estimate step =
            estimate_gpt((tp_llm_options){.tp = 1, .global_batch = 64, .shard = tp_shard_names[shard]}, true);
        assert_near(step.memory - step.bytes[TP_MEMORY_ACTIVATIONS], bytes[shard] * parameters, 1e-4);
        if (shard != TP_SHARD_NONE)
            assert_near(step.seconds[TP_TIME_DATA], volumes[shard] * gathering, 0.02);
    }
}

/* Each node holds one copy of the state. It gathers and scatters over NVLink, and each GPU sums its eighth of
 * the gradients with the seven other nodes. */
static void test_hybrid_sharding(void)
{
    double size = 2 * tp_llm_parameters(&bare_gpt);
    tp_llm_estimate step = estimate_gpt((tp_llm_options){.tp = 1, .global_batch = 64, .shard = "hsdp"}, true);

    assert_near(step.bytes[TP_MEMORY_OPTIMIZER], 6 * size / 8, 1e-4);
    assert_near(step.seconds[TP_TIME_DATA],
                3 * (7.0 / 8) * size / (12 * TEST_NVLINK) + 2 * (7.0 / 8) * (size / 8) / (200 * TEST_GBPS),
                0.02);
}

static void test_experts_scale_no_better_than_ideally(void)
{
    tp_workload workload = {.model = "deepseek-v3", .llm = {.tp = 1, .ep = 64}};

    g_assert_cmpfloat(estimate_on(SETUP("preset:dgx-b200", {.nodes = 8}), &workload, false).efficiency, <, 1);
}

/* Shoeybi et al. (2019): four All-Reduces of the hidden state in each layer. */
static void test_tensor_traffic(void)
{
    tp_llm_estimate step = estimate_gpt((tp_llm_options){.tp = 8, .global_batch = 8}, true);

    assert_near(step.seconds[TP_TIME_TENSOR],
                96 * 4 * (2 * 7.0 / 8) * (2.0 * 2048 * 12288) / (12 * TEST_NVLINK), 1e-9);
}

/* Four AllToAlls in each layer, of two copies of each token; and three rounds of the keys and values. */
static void test_expert_and_context_traffic(void)
{
    tp_workload workload = {.model = "mixtral-8x7b",
                            .overlap = TP_NO,
                            .llm = {.tp = 1, .cp = 4, .ep = 8, .global_batch = 2, .sequence = 4096}};
    tp_llm_estimate step = estimate_on(IDEAL("preset:dgx-a100"), &workload, true);

    assert_near(step.seconds[TP_TIME_EXPERT],
                32 * 4 * (7.0 / 8) * (2.0 * 2 * 1024 * 4096) / (12 * TEST_NVLINK), 1e-9);
    assert_near(step.seconds[TP_TIME_CONTEXT], 32 * 3 * 3 * (2.0 * 1024 * 2 * 8 * 128) / (12 * TEST_NVLINK),
                1e-9);
}

static void test_one_gpu(void)
{
    tp_llm_estimate step = estimate_on(SETUP("preset:dgx-h100", .devices = "0"),
                                       &(tp_workload){.model = "llama3.2-1b", .llm = {.tp = 1}}, true);

    assert_near(step.efficiency, 1, 1e-12);
    assert_near(step.mfu * 989e12,
                step.tokens_per_second *
                    tp_llm_token_flops(tp_catalog_llm(test_catalog(), "llama3.2-1b"), 8192),
                1e-12);
}

/* Not fitted: foundation-model-stack/fms-fsdp (5a296af) reports 4,550 tokens a second on each of 128 A100,
 * which it counts as 68% MFU. Each node has 400 Gb/s. */
static void test_fastest_published_a100_run(void)
{
    tp_workload workload = {.model = "llama2-7b", .batch = 2, .llm = {.tp = 1, .shard = "hsdp"}};
    tp_llm_estimate step =
        estimate_on(SETUP("preset:dgx-a100", {.nodes = 16, .nic_rate = 50 * TEST_GBPS}), &workload, true);

    assert_near(step.tokens_per_second / 128, 4550, 0.08);
}

/* stas00/ml-engineering (744d01e) found no matrix product faster than 668 TFLOP/s on it. */
static void test_mi300x_stays_below_its_best_product(void)
{
    tp_llm_estimate step = estimate_on(SETUP("preset:dgx-h100", {.gpu = "mi300x"}, .devices = "0"),
                                       &(tp_workload){.model = "llama3-8b", .llm = {.tp = 1}}, false);

    g_assert_cmpfloat(step.mfu * 1307e12, <, 668e12);
}

static void test_kernels_are_current_unless_asked(void)
{
    tp_llm_options options = {.tp = 8, .pp = 8, .global_batch = 16};
    double usual = estimate_gpt(options, false).step_seconds;

    options.attention = "tuned";
    assert_near(usual, estimate_gpt(options, false).step_seconds, 1e-12);
}

/* On long sequences, attention is nearly all. Shah et al. (2024) find FlashAttention-3 1.5 to 2 times as fast
 * as FlashAttention-2 on an H100; on an A100, the latter is the best there is. */
static void test_flash2(void)
{
    const test_setup *hopper = SETUP("preset:dgx-h100");
    const test_setup *ampere = SETUP("preset:dgx-a100");
    tp_workload best = {.model = "llama3-8b", .llm = {.tp = 8, .global_batch = 1, .sequence = 1 << 20}};
    tp_workload older = best;

    older.llm.attention = "flash2";
    assert_near(estimate_on(hopper, &older, false).step_seconds /
                    estimate_on(hopper, &best, false).step_seconds,
                1.75, 0.14);
    assert_near(estimate_on(ampere, &older, false).step_seconds,
                estimate_on(ampere, &best, false).step_seconds, 1e-12);
}

/* The range of the search, as docs/large-models.md gives it. */
static bool is_searched(const tp_llm_run *run, const tp_llm_layout *layout)
{
    int kv_heads = run->model.kv_heads;

    return (kv_heads % layout->tp == 0 || layout->tp % kv_heads == 0) && run->sequence / layout->cp >= 1024 &&
           (layout->ep == 1 || layout->ep % layout->tp == 0) &&
           (layout->pp == 1 || layout->shard <= TP_SHARD_ZERO1) &&
           (layout->micro_batch == 1 || run->global_batch % (layout->dp * layout->micro_batch) == 0) &&
           (layout->interleave == 1 || (tp_stage_layers(run, layout) % layout->interleave == 0 &&
                                        tp_micro_batches(run, layout) >= layout->pp));
}

static int next_digit(int *code, int base)
{
    int digit = *code % base;

    *code /= base;
    return digit;
}

/* For 16 GPUs. */
static double best_of_all(const tp_llm_run *run, tp_groups *groups)
{
    double best = 0;

    for (int choice = 0; choice < 5 * 5 * 5 * 4 * 16 * 7 * 3 * 5; choice++) {
        int code = choice;
        tp_llm_layout layout = run->given;
        layout.tp = 1 << next_digit(&code, 5);
        layout.cp = 1 << next_digit(&code, 5);
        layout.pp = 1 << next_digit(&code, 5);
        layout.ep = 1 << next_digit(&code, 4);
        layout.interleave = 1 + next_digit(&code, 16);
        layout.micro_batch = 1 << next_digit(&code, 7);
        layout.recompute = next_digit(&code, 3);
        layout.shard = next_digit(&code, 5);
        layout.dp = 16 / (layout.tp * layout.cp * layout.pp);
        if (!layout.dp || tp_layout_obstacle(run, &layout) || !is_searched(run, &layout))
            continue;

        tp_llm_estimate step = tp_estimate_layout(run, groups, &layout);
        best = step.fits ? fmax(best, step.tokens_per_second) : best;
    }
    return best;
}

static void test_search(void)
{
    static const char *const presets[] = {"preset:dgx-h100", "preset:aws-p4d", "preset:pcie8-bridged",
                                          "preset:dgx-b200"};
    static const char *const models[] = {"llama3-8b", "llama2-13b", "mixtral-8x7b"};
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    int answered = 0;

    for (int trial = 0; trial < 12; trial++) {
        g_autoptr(test_system) system = test_system_new(
            SETUP(presets[trial % 4],
                  {.nodes = 2, .nic_rate = (25 << g_rand_int_range(random, 0, 5)) * TEST_GBPS}));
        g_autoptr(tp_groups) groups = tp_groups_new(system->job);
        tp_workload workload = {.model = models[trial % 3]};
        tp_llm_estimate found[4];
        tp_llm_run run;
        tp_error error;

        workload.llm.global_batch = 4 << g_rand_int_range(random, 0, 6);
        workload.llm.sequence = 2048 << g_rand_int_range(random, 0, 4);
        g_assert_true(tp_llm_run_init(&run, system->job, &workload, &error));
        int count = tp_find_layouts(&run, groups, 0, found, 4, &error);
        double best = best_of_all(&run, groups);
        g_assert_cmpint(count, >, 0);
        g_assert_cmpint(found->fits, ==, best > 0);
        if (!found->fits)
            continue;

        answered++;
        assert_near(found->tokens_per_second, best, 1e-8);
        g_assert_cmpfloat(best, <, 16 * tp_llm_ceiling(system->job, &workload));
        for (int i = 1; i < count; i++)
            g_assert_cmpfloat(found[i].tokens_per_second, <=, found[i - 1].tokens_per_second * (1 + 1e-8));

        workload.llm.least_rate = best * 1.001;
        g_assert_true(tp_llm_best(system->job, &workload, found, &error));
        g_assert_true(found->fits && found->tokens_per_second == 0);
    }
    g_assert_cmpint(answered, >=, 8);
}

static void test_any_node_count(void)
{
    for (int nodes = 1; nodes < 60; nodes += 6) {
        g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx-h100", {.nodes = nodes}));
        tp_llm_estimate best;
        tp_error error;

        g_assert_true(tp_llm_best(system->job, &(tp_workload){.model = "llama3-8b"}, &best, &error));
        g_assert_true(best.fits);
        g_assert_cmpint(best.batch % (best.layout.dp * best.layout.micro_batch), ==, 0);
        g_assert_cmpint(best.batch, <=, 512);
        g_assert_cmpfloat(best.efficiency, >, 0.75);
    }
}

/* 1,001 nodes are 7 x 11 x 13, and 13 stages leave fewer replicas than the batch has sequences. 1,009 is
 * prime. */
static void test_batch_grows_only_where_it_must(void)
{
    static const int cases[][2] = {{1001, 512}, {1009, 1009}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx-h100", {.nodes = cases[i][0]}));
        tp_llm_run run;
        tp_error error;

        g_assert_true(tp_llm_run_init(&run, system->job, &(tp_workload){.model = "llama3-8b"}, &error));
        g_assert_cmpint(run.global_batch, ==, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/llm-training/bubble", test_bubble);
    g_test_add_func("/llm-training/activations", test_activations);
    g_test_add_func("/llm-training/short-first-stage", test_short_first_stage);
    g_test_add_func("/llm-training/flash2", test_flash2);
    g_test_add_func("/llm-training/zero", test_zero);
    g_test_add_func("/llm-training/hybrid-sharding", test_hybrid_sharding);
    g_test_add_func("/llm-training/experts-scale-no-better-than-ideally",
                    test_experts_scale_no_better_than_ideally);
    g_test_add_func("/llm-training/tensor-traffic", test_tensor_traffic);
    g_test_add_func("/llm-training/expert-and-context-traffic", test_expert_and_context_traffic);
    g_test_add_func("/llm-training/one-gpu", test_one_gpu);
    g_test_add_func("/llm-training/fastest-published-a100-run", test_fastest_published_a100_run);
    g_test_add_func("/llm-training/kernels-are-current-unless-asked", test_kernels_are_current_unless_asked);
    g_test_add_func("/llm-training/mi300x", test_mi300x_stays_below_its_best_product);
    g_test_add_func("/llm-training/search", test_search);
    g_test_add_func("/llm-training/any-node-count", test_any_node_count);
    g_test_add_func("/llm-training/batch-grows-only-where-it-must", test_batch_grows_only_where_it_must);
    g_test_add_func("/llm-training/fp8-keeps-narrow-inputs", test_fp8_keeps_narrow_inputs);
    return g_test_run();
}
