/* Serving: closed forms, and the direction of the reports that docs/large-models.md cites. */
#include "planners/llm_search.h"
#include "tests/support/system.h"

#include <math.h>

static tp_llm_estimate serve(const test_setup *setup, const char *model, tp_llm_options options)
{
    g_autoptr(test_system) system = test_system_new(setup);
    tp_llm_estimate estimate;
    tp_error error;

    options.serve = true;
    g_assert_true(
        tp_llm_best(system->job, &(tp_workload){.model = model, .llm = options}, &estimate, &error));
    return estimate;
}

static void test_cache(void)
{
    const test_setup *node = SETUP("preset:dgx-b200");
    tp_llm_options ten = {.tp = 8, .prompt = 900, .generate = 100, .requests = 10};

    /* Kwon et al. (2023): 800 KB a token for a model of this shape. DeepSeek-V3's 576 numbers a layer are on
     * each GPU. */
    assert_near(serve(node, "llama2-13b", ten).bytes[TP_MEMORY_KV_CACHE], 1e4 * 800 * 1024 / 8, 1e-12);
    assert_near(serve(node, "deepseek-v3", ten).bytes[TP_MEMORY_KV_CACHE], 1e4 * 61 * 576 * 2, 1e-12);

    /* Qwen3.5 27B has 16 layers of four key heads, and 48 with a 32-bit state for each of 48 heads. */
    assert_near(serve(node, "qwen3.5-27b", ten).bytes[TP_MEMORY_KV_CACHE],
                1e4 * 16 * 2 * 256 * 2 + 10.0 * 48 * 6 * 128 * 128 * 4, 1e-12);
    ten.cache_bits = 8;
    assert_near(serve(node, "llama2-13b", ten).bytes[TP_MEMORY_KV_CACHE], 1e4 * 400 * 1024 / 8, 1e-12);
}

/* Published: Llama 3 70B in FP8 on one H200 served 128 such requests, whose first tokens came minutes late.
 */
static void test_requests_wait_for_room(void)
{
    g_autoptr(test_system) one = test_system_new(SETUP("preset:dgx-h200", .devices = "0"));
    tp_workload workload = {.model = "llama3-70b",
                            .precision = "fp8",
                            .llm = {.tp = 1, .prompt = 1024, .generate = 8192, .cache_bits = 8}};
    tp_llm_estimate full;
    tp_error error;

    g_assert_true(tp_llm_best(one->job, &workload, &full, &error));
    workload.llm.requests = 128;
    tp_scaling *crowded = tp_scale(one->job, &workload, &error);
    g_assert_true(crowded->fits_in_memory);
    g_assert_cmpint(full.batch, <, 128);
    g_assert_cmpint(crowded->llm->layouts->batch, ==, full.batch);
    assert_near(crowded->llm->layouts->tokens_per_second, full.tokens_per_second, 1e-12);
    g_assert_cmpstr(crowded->llm->findings->id, ==, "requests-wait");
    tp_scaling_free(crowded);
}

static void test_one_request_must_fit(void)
{
    const test_setup *one = SETUP("preset:dgx-h200", .devices = "0");

    g_assert_true(serve(one, "llama3-8b", (tp_llm_options){.tp = 1, .prompt = 900000, .requests = 4}).fits);
    g_assert_false(serve(one, "llama3-8b", (tp_llm_options){.tp = 1, .prompt = 1000000, .requests = 4}).fits);
}

/* The published checkpoint has 65.2 GB. A card without 16-bit arithmetic still stores 16-bit weights. */
static void test_weights(void)
{
    tp_llm_options whole = {.tp = 1};

    assert_near(serve(SETUP("preset:dgx-h100"), "gpt-oss-120b", whole).bytes[TP_MEMORY_WEIGHTS], 65.2e9,
                0.005);
    assert_near(
        serve(SETUP("preset:pcie4-switch", {.gpu = "p40"}), "llama3-8b", whole).bytes[TP_MEMORY_WEIGHTS],
        2 * 8.03e9, 0.001);
}

static void test_precision_keeps_narrow_weights(void)
{
    g_autoptr(test_system) node = test_system_new(SETUP("preset:dgx-h100"));
    tp_workload workload = {.model = "gpt-oss-120b", .precision = "bf16", .llm = {.tp = 1, .serve = true}};
    tp_llm_estimate estimate;
    tp_error error;

    g_assert_true(tp_llm_best(node->job, &workload, &estimate, &error));
    assert_near(estimate.bytes[TP_MEMORY_WEIGHTS], 65.2e9, 0.005);
}

static void test_replicas_keep_to_their_nodes(void)
{
    tp_llm_options staged = {.tp = 2, .pp = 4};
    tp_llm_estimate one = serve(SETUP("preset:dgx-a100"), "llama3-70b", staged);
    tp_llm_estimate two =
        serve(SETUP("preset:dgx-a100", {.nodes = 2, .nic_rate = TEST_GBPS}), "llama3-70b", staged);

    assert_near(two.tokens_per_second, 2 * one.tokens_per_second, 1e-3);
}

/* A token takes at least a reading of the weights that it meets, and a prompt at least its FLOPs. */
static void test_rooflines(void)
{
    static const char *const names[] = {"llama3-8b", "llama2-13b", "mixtral-8x7b"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const tp_llm_model *model = tp_catalog_llm(test_catalog(), names[i]);
        tp_llm_estimate lone = serve(SETUP("preset:dgx-a100", .devices = "0"), names[i],
                                     (tp_llm_options){.tp = 1, .requests = 1});
        double reading = 2 * tp_llm_active_parameters(model) / 2039e9;
        double computing = 2048 * tp_forward_flops(model, 2048) / 312e12;

        g_assert_true(lone.decode_seconds > reading && lone.decode_seconds < 1.6 * reading);
        g_assert_true(lone.prefill_seconds > computing && lone.prefill_seconds < 2.2 * computing);
        assert_near(lone.step_seconds, lone.prefill_seconds + 255 * lone.decode_seconds, 1e-12);
    }
}

/* Reported: prefill 1.49 times as fast, and decoding 1.05. */
static void test_nvlink_helps_prefill(void)
{
    g_autofree char *bridged = test_uniform_matrix(2, 4);
    tp_llm_options options = {.tp = 2, .prompt = 10000, .weight_bits = 4};
    tp_llm_estimate with = serve(SETUP(bridged, {.gpu = "rtx3090"}), "qwen3-32b", options);
    tp_llm_estimate without =
        serve(SETUP(bridged, {.gpu = "rtx3090"}, .env = "NCCL_P2P_DISABLE=1"), "qwen3-32b", options);
    double prefill_gain = without.prefill_seconds / with.prefill_seconds;
    double decode_gain = without.decode_seconds / with.decode_seconds;

    g_assert_cmpfloat(decode_gain, >, 1);
    g_assert_cmpfloat(decode_gain, <, 1.15);
    g_assert_cmpfloat(prefill_gain, >, decode_gain);
}

/* Reported: 72 tokens a second on one A100, and 31 on four. */
static void test_row_splitting_hurts(void)
{
    const test_setup *box = SETUP("preset:pcie4-switch", {.gpu = "a100-pcie"});
    tp_llm_options one = {.tp = 1, .weight_bits = 4, .split = "rows"};
    tp_llm_options four = {.tp = 4, .weight_bits = 4, .split = "rows"};

    g_assert_cmpfloat(serve(box, "llama2-7b", four).decode_seconds, >,
                      2 * serve(box, "llama2-7b", one).decode_seconds);
}

/* Reported: 4 us against NCCL's 19 at 4 KB, and 120 against 84 at 384 KB. */
static void test_direct_allreduce(void)
{
    g_autoptr(test_system) box =
        test_system_new(SETUP("preset:pcie4-switch", {.gpu = "v100-pcie", .pcie = "3"}));
    g_autoptr(tp_groups) groups = tp_groups_new(box->job);
    tp_llm_run run;
    tp_error error;

    g_assert_true(tp_llm_run_init(
        &run, box->job, &(tp_workload){.model = "llama2-13b", .llm = {.tp = 4, .serve = true}}, &error));
    tp_llm_estimate estimate = tp_estimate_layout(&run, groups, &run.given);
    g_assert_cmpfloat(tp_direct_allreduce_gain(&run, groups, &estimate), >, 1.02);
}

/* Reported: 10.2 s with two stages of two GPUs, and 6.4 s with four GPUs in one. */
static void test_stages_do_not_shorten(void)
{
    const test_setup *board = SETUP("preset:hgx4-a100");
    tp_llm_estimate wide = serve(board, "llama2-13b", (tp_llm_options){.tp = 4, .requests = 20});
    tp_llm_estimate staged = serve(board, "llama2-13b", (tp_llm_options){.tp = 2, .pp = 2, .requests = 20});

    g_assert_cmpfloat(staged.decode_seconds, >, 1.3 * wide.decode_seconds);
    g_assert_cmpfloat(staged.step_seconds, >, wide.step_seconds);
}

static void test_search(void)
{
    const test_setup *box = SETUP("preset:pcie8-bridged");
    double best = 0;

    for (int choice = 0; choice < 64; choice++) {
        tp_llm_options options = {.tp = 1 << choice % 4, .pp = 1 << choice / 4 % 4, .ep = 1 << choice / 16};
        if (options.tp * options.pp > 8 || options.ep * options.pp > 8 ||
            (options.ep > 1 && options.ep < options.tp))
            continue;
        tp_llm_estimate estimate = serve(box, "mixtral-8x7b", options);
        best = estimate.fits ? MAX(best, estimate.tokens_per_second) : best;
    }
    assert_near(serve(box, "mixtral-8x7b", (tp_llm_options){0}).tokens_per_second, best, 1e-8);
}

/* With many GPUs, scores of layouts have more throughput than the one that is quickest. */
static void test_quickest_of_many(void)
{
    const test_setup *cluster = SETUP("preset:dgx-h100", {.nodes = 16});
    g_autoptr(test_system) system = test_system_new(cluster);
    tp_error error;
    tp_scaling *answer = tp_scale(system->job, &(tp_workload){.model = "mixtral", .llm.serve = true}, &error);
    double least = HUGE_VAL;

    for (int tp = 2; tp <= 32; tp *= 2) {
        for (int ep = 1; ep <= 8; ep = MAX(2 * ep, tp)) {
            tp_llm_estimate lone =
                serve(cluster, "mixtral", (tp_llm_options){.tp = tp, .ep = ep, .requests = 1});
            least = MIN(least, lone.step_seconds);
        }
    }
    assert_near(answer->llm->quickest.prefill_seconds + 255 * answer->llm->quickest.decode_seconds, least,
                1e-8);
    tp_scaling_free(answer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/llm-serving/cache", test_cache);
    g_test_add_func("/llm-serving/requests-wait-for-room", test_requests_wait_for_room);
    g_test_add_func("/llm-serving/one-request-must-fit", test_one_request_must_fit);
    g_test_add_func("/llm-serving/weights", test_weights);
    g_test_add_func("/llm-serving/precision-keeps-narrow-weights", test_precision_keeps_narrow_weights);
    g_test_add_func("/llm-serving/replicas-keep-to-their-nodes", test_replicas_keep_to_their_nodes);
    g_test_add_func("/llm-serving/rooflines", test_rooflines);
    g_test_add_func("/llm-serving/nvlink-helps-prefill", test_nvlink_helps_prefill);
    g_test_add_func("/llm-serving/row-splitting-hurts", test_row_splitting_hurts);
    g_test_add_func("/llm-serving/direct-allreduce", test_direct_allreduce);
    g_test_add_func("/llm-serving/stages-do-not-shorten", test_stages_do_not_shorten);
    g_test_add_func("/llm-serving/quickest-of-many", test_quickest_of_many);
    g_test_add_func("/llm-serving/search", test_search);
    return g_test_run();
}
