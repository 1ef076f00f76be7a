/* Each finding is planted, and its gain compared with the prediction for a system written out as repaired. */
#include "planners/scaling.h"
#include "tests/support/random_cluster.h"

#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_analysis, tp_analysis_free)

#define H100 "preset:dgx-h100"
#define POD(fabric)                                                                                          \
    "<nodes count='16' type='preset:dgx-h100'/><fabric wiring='top-of-rack' nodes-per-leaf='4' " fabric "/>"
#define CABLED(cables)                                                                                       \
    "<nodes count='4' type='preset:dgx-h100'/><fabric><switch name='a' nodes='node[0,2]'/>"                  \
    "<switch name='b' nodes='node[1,3]'/><switch name='top'/><cable between='a top' " cables                 \
    "/><cable between='b top' " cables "/></fabric>"
#define NODE(parts, links) "<node-type><cpu vendor='intel'>" parts "</cpu>" links "</node-type>"
#define BESIDE(count, parts) "<pcie-switch count='" #count "'>" parts "</pcie-switch>"
#define GPUS(count, model) "<gpu model='" model "' count='" #count "'/>"
#define SWITCHED "<nvswitch links='18'/>"

static tp_analysis *analysis_of(const tp_job *job, const tp_workload *workload)
{
    tp_error error;
    tp_analysis *analysis = tp_analyze(job, workload, &error);

    if (!analysis)
        g_error("%s", error.message);
    return analysis;
}

static tp_analysis *analyze(const test_setup *setup)
{
    g_autoptr(test_system) system = test_system_new(setup);

    return analysis_of(system->job, &(tp_workload){.parameters = 1e8, .step_seconds = 0.1});
}

static const tp_finding *find(const tp_analysis *analysis, const char *id)
{
    for (int i = 0; i < analysis->finding_count; i++)
        if (g_str_equal(analysis->findings[i].id, id))
            return &analysis->findings[i];
    return NULL;
}

static void assert_finding(const char *id, tp_severity severity, const test_setup *planted,
                           const test_setup *repaired)
{
    g_autoptr(tp_analysis) analysis = analyze(planted);
    const tp_finding *finding = find(analysis, id);

    g_test_message("%s: %s", id, analysis->verdict);
    g_assert_nonnull(finding);
    g_assert_cmpint(finding->severity, ==, severity);
    g_assert_cmpint(analysis->fault_count, ==, severity == TP_FAULT);
    assert_near(finding->gain,
                test_predict(repaired, finding->collective, NULL).bus_bandwidth /
                    test_predict(planted, finding->collective, NULL).bus_bandwidth,
                1e-6);
}

static void assert_no_fault(const test_setup *setup)
{
    g_autoptr(tp_analysis) analysis = analyze(setup);

    assert_contains(analysis->verdict, "no fault visible");
    g_assert_cmpint(analysis->fault_count, ==, 0);
}

static int one_sided(int a, int b)
{
    return a == 2 && b == 1 ? 3 : 4;
}

static int one_gpu_cut_off(int a, int b)
{
    return a == 5 || b == 5 ? 0 : 12;
}

static void test_nvlinks(void)
{
    g_autofree char *lopsided = test_matrix_of(4, one_sided);
    g_autofree char *four = test_uniform_matrix(4, 4);
    g_autofree char *cut_off = test_matrix_of(8, one_gpu_cut_off);
    g_autofree char *eight = test_uniform_matrix(8, 12);

    assert_finding("nvlink-degraded", TP_FAULT, SETUP(H100, .edits = "gpu3:nvlink=9"), SETUP(H100));
    assert_finding("nvlink-missing", TP_FAULT, SETUP("preset:dgx1-v100", .edits = "gpu0-gpu3:nvlink=off"),
                   SETUP("preset:dgx1-v100"));
    assert_finding("nvlink-missing", TP_FAULT, SETUP(cut_off), SETUP(eight));
    assert_finding("nvlink-asymmetric", TP_FAULT, SETUP(lopsided), SETUP(four));
    assert_finding("no-nvlink", TP_LIMIT, SETUP(NODE(GPUS(2, "a100-pcie"), "")),
                   SETUP(NODE(GPUS(2, "a100-pcie"), "<nvlink links='12'/>")));
    assert_finding("nvlink-islands", TP_LIMIT,
                   SETUP(NODE(GPUS(4, "a100-pcie"), "<nvlink shape='pairs' links='12'/>")),
                   SETUP(NODE(GPUS(4, "a100-pcie"), "<nvswitch links='12'/>")));
    assert_finding("mig", TP_FAULT,
                   SETUP(NODE(GPUS(7, "h100-sxm") "<gpu model='h100-sxm' mig-slices='7'/>", SWITCHED)),
                   SETUP(NODE(GPUS(8, "h100-sxm"), SWITCHED)));
}

/* A board that a fault has split is not "working as built". */
static void test_fault_is_no_limit(void)
{
    const char *const boards[] = {H100, "preset:gb200-nvl72"};

    for (size_t i = 0; i < G_N_ELEMENTS(boards); i++) {
        g_autoptr(tp_analysis) analysis = analyze(SETUP(boards[i], .edits = "gpu2:nvlink=off"));
        g_assert_nonnull(find(analysis, "nvlink-missing"));
        g_assert_null(find(analysis, "nvlink-islands"));
        g_assert_null(find(analysis, "no-p2p"));
        g_assert_null(find(analysis, "all-faults"));
    }
}

/* Bridged pairs cross PCIe however many of their links work. */
static void test_limit_beside_fault(void)
{
    g_autoptr(tp_analysis) analysis = analyze(SETUP("preset:pcie8-bridged", .edits = "gpu0-gpu1:nvlink=8"));

    assert_near(find(analysis, "nvlink-degraded")->gain, 1, 0.01);
    assert_contains(analysis->verdict, find(analysis, "nvlink-degraded")->message);
    assert_contains(analysis->verdict, find(analysis, "nvlink-islands")->message);
}

static void assert_all_faults(int count, const test_setup *planted, const test_setup *repaired)
{
    g_autoptr(tp_analysis) analysis = analyze(planted);

    g_assert_cmpint(analysis->fault_count, ==, count);
    assert_near(find(analysis, "all-faults")->gain, test_allreduce(repaired) / test_allreduce(planted), 1e-6);
    assert_contains(analysis->verdict, "Without any of the faults");
}

static void test_several_faults(void)
{
    assert_all_faults(2, SETUP(H100, {.nodes = 16}, "node3/nic0:net=100 node9/gpu5:pcie=gen3x8"),
                      SETUP(H100, {.nodes = 16}));
    assert_all_faults(4,
                      SETUP(POD(""), {.network = "ib"},
                            "node3/nic0:net=100 leaf1/up0:net=off node9/gpu5:nvlink=2",
                            .env = "NCCL_IB_DISABLE=1"),
                      SETUP(POD("")));
}

static void test_cabled_fabrics(void)
{
    const char *wide = CABLED("count='16'");

    assert_finding("slow-link", TP_FAULT, SETUP(wide, .edits = "a-top:net=50"), SETUP(wide));
    assert_finding("slow-link", TP_FAULT, SETUP(wide, .edits = "a-top:net=1x100"), SETUP(wide));
    assert_finding("slow-link", TP_FAULT, SETUP(wide, .edits = "a-top:net=2x400"), SETUP(wide));
    assert_finding("shortcut", TP_LIMIT, SETUP(wide, .edits = "a-b:net=100"), SETUP(wide));
    assert_no_fault(SETUP(wide, .edits = "a-top:net=32x200"));
    assert_no_fault(SETUP(CABLED("count='16' speed='100'"), .edits = "a-top:net=200"));
}

static void test_hosts(void)
{
    const char *four = "preset:pcie4-switch";
    const char *sockets = "<node-type><cpu count='2'>" GPUS(2, "l40s") "</cpu></node-type>";

    assert_finding("narrow-slot", TP_FAULT, SETUP(four, .edits = "gpu2:pcie=x4"), SETUP(four));
    assert_finding("slow-slot", TP_FAULT,
                   SETUP("preset:pcie4-switch", {.gpu = "l40s", .pcie = "4"}, "gpu2:pcie=gen3"), SETUP(four));
    assert_finding("slow-slot", TP_LIMIT, SETUP(four, {.gpu = "l40s", .pcie = "3"}), SETUP(four));
    assert_finding("narrow-slot", TP_FAULT, SETUP(four, {.gpu = "l40s", .pcie = "3"}, "gpu2:pcie=x4"),
                   SETUP(four, {.gpu = "l40s", .pcie = "3"}));
    assert_finding("no-p2p", TP_LIMIT, SETUP(four, {.p2p = TP_NO}), SETUP(four));
    assert_finding("shared-uplink", TP_LIMIT, IDEAL(four, {.p2p = TP_NO}, "cpu0:memory=900GB/s"),
                   IDEAL(NODE(GPUS(4, "l40s"), ""), {.p2p = TP_NO}, "cpu0:memory=900GB/s"));
    assert_finding("cross-socket", TP_LIMIT, SETUP(sockets, .edits = "cpu0-cpu1:socket=5GB/s"),
                   SETUP(sockets, .edits = "cpu0-cpu1:socket=9000GB/s"));
    assert_finding("host-limits", TP_LIMIT,
                   IDEAL("preset:pcie8-switched", {.p2p = TP_NO}, "cpu0-cpu1:socket=8GB/s"), IDEAL(four));
    assert_finding("better-subset", TP_LIMIT, SETUP("preset:pcie8-bridged", .devices = "1,2"),
                   SETUP("preset:pcie8-bridged", .devices = "0,1"));
    assert_finding("nccl-settings", TP_LIMIT, SETUP(H100, .env = "NCCL_P2P_DISABLE=1"), SETUP(H100));
}

static void test_nics(void)
{
    const char *near = NODE(BESIDE(2, GPUS(1, "h100-sxm") "<nic speed='400'/>"), SWITCHED);

    assert_finding("dead-link", TP_FAULT, SETUP(H100, {.nodes = 4}, "node2/nic5:net=off"),
                   SETUP(H100, {.nodes = 4}));
    assert_finding("slow-link", TP_FAULT, SETUP(H100, {.nodes = 4}, "node2/nic5:net=100"),
                   SETUP(H100, {.nodes = 4}));
    assert_finding("narrow-slot", TP_FAULT, SETUP(H100, {.nodes = 4}, "node2/nic5:pcie=x4"),
                   SETUP(H100, {.nodes = 4}));
    assert_finding(
        "too-few-nics", TP_LIMIT,
        SETUP(NODE(BESIDE(1, GPUS(2, "h100-sxm") "<nic speed='400'/>"), SWITCHED), {.nodes = 4}),
        SETUP(NODE(BESIDE(1, GPUS(2, "h100-sxm") "<nic speed='400' count='2'/>"), SWITCHED), {.nodes = 4}));
    assert_finding("far-nic", TP_LIMIT,
                   IDEAL(NODE(GPUS(2, "h100-sxm") "<nic speed='400' count='2'/>", SWITCHED), {.nodes = 4},
                         "cpu0:memory=50GB/s"),
                   IDEAL(near, {.nodes = 4}));
    assert_finding("no-gpudirect", TP_LIMIT,
                   IDEAL(NODE(BESIDE(2, GPUS(1, "h100-sxm") "<nic speed='400' gpudirect='no'/>"), SWITCHED),
                         {.nodes = 4}, "cpu0:memory=50GB/s"),
                   IDEAL(near, {.nodes = 4}));
    assert_finding("no-rdma", TP_LIMIT, SETUP(H100, {.nodes = 4, .network = "tcp"}),
                   SETUP(H100, {.nodes = 4}));
    assert_finding("tcp-fallback", TP_FAULT,
                   SETUP(H100, {.nodes = 4, .network = "ib"}, .env = "NCCL_IB_DISABLE=1"),
                   SETUP(H100, {.nodes = 4}));
}

static void test_fabrics(void)
{
    const char *thin = POD("oversubscription='8'");
    const char *racks = "preset:gb200-nvl72";

    assert_finding("dead-link", TP_FAULT, SETUP(thin, .edits = "leaf1/up0:net=off"), SETUP(thin));
    assert_finding("slow-link", TP_FAULT, SETUP(thin, .edits = "leaf1/up0:net=25"), SETUP(thin));
    assert_finding("dead-link", TP_FAULT, SETUP("preset:superpod-h100", .edits = "leaf9:switch=off"),
                   SETUP("preset:superpod-h100"));
    assert_finding("oversubscribed", TP_LIMIT, SETUP(thin), SETUP(POD("")));
    assert_finding("ecmp-collisions", TP_LIMIT, SETUP(thin, {.routing = "ecmp"}), SETUP(thin));
    assert_finding("node-order", TP_LIMIT, IDEAL(thin, {.hosts = "node[0,4,1,5,2,6,3,7]"}),
                   IDEAL(thin, {.hosts = "node[0-7]"}));
    assert_finding("domain-straddle", TP_LIMIT, SETUP(racks, {.nodes = 36, .hosts = "tray[17-20]"}),
                   SETUP(racks, {.nodes = 4}));
    assert_finding("domain-straddle", TP_LIMIT, SETUP(racks, {.nodes = 19}),
                   SETUP(racks, {.nodes = 19, .nvlink_domain = 76}));
}

static void test_notes(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx1-v100"));
    g_autoptr(tp_analysis) analysis =
        analysis_of(system->job, &(tp_workload){.model = "resnet50", .batch = 100000});

    g_assert_cmpint(find(analysis, "out-of-memory")->severity, ==, TP_NOTE);
    g_assert_cmpint(find(analysis, "better-subset")->severity, ==, TP_NOTE);
    assert_near(find(analysis, "better-subset")->gain,
                test_allreduce(SETUP("preset:dgx1-v100", .devices = "0,3")) /
                    test_allreduce(SETUP("preset:dgx1-v100", .devices = "0,1")),
                1e-6);
}

static void test_measured_step_needs_memory(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP(H100));
    g_autoptr(tp_analysis) huge =
        analysis_of(system->job, &(tp_workload){.parameters = 70e9, .step_seconds = 1});
    g_autoptr(tp_analysis) tight =
        analysis_of(system->job, &(tp_workload){.parameters = 7e9, .step_seconds = 1});

    g_assert_nonnull(find(huge, "out-of-memory"));
    g_assert_null(find(tight, "out-of-memory"));
}

static void test_bond(void)
{
    g_autoptr(tp_analysis) bonded = analyze(SETUP("GPU0 mlx5_bond_0\nGPU0 X PIX\nmlx5_bond_0 PIX X\n"));
    g_autoptr(tp_analysis) for_storage =
        analyze(SETUP("GPU0 mlx5_0 mlx5_bond_0\nGPU0 X PIX SYS\nmlx5_0 PIX X SYS\nmlx5_bond_0 SYS SYS X\n"));
    g_autoptr(tp_analysis) in_use = analyze(
        SETUP("GPU0 mlx5_bond_0\nGPU0 X PIX\nmlx5_bond_0 PIX X\n", {.nodes = 4, .nic_rate = 50 * TEST_GBPS}));

    assert_contains(find(bonded, "bonded-nic")->fix, "unbonded");
    assert_near(find(in_use, "bonded-nic")->gain, 2, 0.02);
    g_assert_null(find(for_storage, "bonded-nic"));
}

static void test_mixed_gpus(void)
{
    g_autoptr(tp_analysis) alike = analyze(SETUP(H100, {.nodes = 2}));
    g_autoptr(tp_analysis) fast_first =
        analyze(SETUP("<nodes count='2' type='preset:dgx-h100'/><nodes count='2' type='preset:dgx-a100'/>"));
    g_autoptr(tp_analysis) slow_first = analyze(SETUP(NODE(GPUS(1, "a100-pcie") GPUS(1, "h100-pcie"), "")));

    g_assert_null(find(alike, "mixed-gpus"));
    assert_contains(find(fast_first, "mixed-gpus")->message, "of all: the A100");
    assert_contains(find(slow_first, "mixed-gpus")->message, "of all: the A100");
}

static const tp_workload exchange_only = {.parameters = 1e9, .step_seconds = 1e-3};

static double step_of(const test_setup *setup)
{
    g_autoptr(test_system) system = test_system_new(setup);
    g_autoptr(tp_analysis) analysis = analysis_of(system->job, &exchange_only);

    return tp_whole_job(analysis->workloads[0])->step_seconds;
}

/* A ring through 2,048 GPUs takes thousands of steps for each bucket. */
static void test_better_algorithm(void)
{
    const test_setup *ring = SETUP("preset:dgx-a100", {.nodes = 256}, .env = "NCCL_ALGO=Ring");
    const test_setup *tree = SETUP("preset:dgx-a100", {.nodes = 256}, .env = "NCCL_ALGO=Tree");
    g_autoptr(test_system) slow = test_system_new(ring);
    g_autoptr(test_system) fast = test_system_new(tree);
    g_autoptr(tp_analysis) advised = analysis_of(slow->job, &exchange_only);
    g_autoptr(tp_analysis) content = analysis_of(fast->job, &exchange_only);
    g_autofree char *gain = g_strdup_printf(" %.0f%% faster", 100 * (step_of(ring) / step_of(tree) - 1));

    assert_contains(find(advised, "nccl-algorithm")->fix, "NCCL_ALGO=Tree,");
    assert_contains(find(advised, "nccl-algorithm")->message, gain);
    g_assert_null(find(content, "nccl-algorithm"));
}

static void test_presets_have_no_fault(void)
{
    tp_listing *presets = tp_list_presets();

    for (const tp_listing *preset = presets; preset->name; preset++) {
        g_autofree char *input = g_strconcat("preset:", preset->name, NULL);
        assert_no_fault(SETUP(input));
        assert_no_fault(SETUP(input, {.nodes = 3, .nic_rate = 100 * TEST_GBPS}));
    }
    tp_listings_free(presets);
}

static void test_assumptions_are_no_faults(void)
{
    g_autofree char *unlinked = test_uniform_matrix(8, 0);
    g_autofree char *fewer_links = test_uniform_matrix(8, 16);
    g_autoptr(tp_analysis) guessed = analyze(SETUP(unlinked));
    g_autoptr(tp_analysis) known = analyze(SETUP(unlinked, {.gpu = "h100-sxm"}));

    g_assert_cmpint(guessed->fault_count, ==, 0);
    g_assert_null(find(guessed, "no-nvlink"));
    g_assert_cmpint(find(known, "nvlink-missing")->severity, ==, TP_FAULT);
    assert_no_fault(SETUP(fewer_links));
    assert_no_fault(SETUP(unlinked, {.nodes = 2, .nic_rate = 800 * TEST_GBPS}));
    assert_no_fault(SETUP(unlinked, {.nodes = 2, .nic_rate = 100 * TEST_GBPS}, .env = "NCCL_IB_DISABLE=1"));
    assert_no_fault(SETUP(
        NODE(BESIDE(1, "<gpu/><nic speed='400' assumed='speed'/>") BESIDE(1, "<gpu/><nic speed='100'/>"), ""),
        {.nodes = 2}));
    assert_no_fault(SETUP(
        NODE("<gpu model='l40s' link='gen4x16'/><gpu model='l40s' link='gen4x8' assumed='link'/>", "")));
}

/* An upgrade of one part, or a port that was never cabled, breaks nothing. */
static void test_choices_are_no_faults(void)
{
    assert_no_fault(SETUP("preset:dgx-a100", {.nodes = 2}, "*/nic0:net=240"));
    assert_no_fault(SETUP("preset:dgx-a100", {.nodes = 2}, "*/nic*:net=100"));
    assert_no_fault(
        SETUP("preset:pcie4-switch", {.nodes = 2, .nic_rate = 100 * TEST_GBPS}, "*/gpu1:nic=400"));
    assert_no_fault(SETUP("preset:pcie4-switch", .edits = "gpu0:pcie=gen5"));
    assert_no_fault(SETUP("preset:hgx4-a100", .edits = "gpu0-gpu1:nvlink=6"));
    assert_no_fault(SETUP(H100, .edits = "gpu0:nvlink=24"));
    assert_no_fault(SETUP("<nodes count='2' type='preset:dgx-h100'/><fabric><switch name='s' "
                          "nodes='node[0-1]' nics='0-3'/></fabric>"));
}

static void assert_ranked(const tp_analysis *analysis)
{
    double previous = HUGE_VAL;

    for (const tp_finding *finding = analysis->findings;
         finding < analysis->findings + analysis->finding_count; finding++) {
        g_assert_true(isfinite(finding->gain) && finding->gain > 0 && *finding->message && *finding->fix);
        g_assert_true(finding->severity == TP_NOTE || finding->gain <= previous * (1 + 1e-5));
        previous = finding->gain;
    }
}

static void test_random_clusters(void)
{
    for (guint32 seed = 0; seed < 40; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, false);
        g_autoptr(tp_analysis) analysis = analysis_of(system->job, &(tp_workload){.model = "resnet50"});

        assert_ranked(analysis);
        g_assert_true(analysis->fault_count == 0 || system->cluster->described->edits->len > 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/findings/nvlinks", test_nvlinks);
    g_test_add_func("/findings/fault-is-no-limit", test_fault_is_no_limit);
    g_test_add_func("/findings/limit-beside-fault", test_limit_beside_fault);
    g_test_add_func("/findings/hosts", test_hosts);
    g_test_add_func("/findings/nics", test_nics);
    g_test_add_func("/findings/fabrics", test_fabrics);
    g_test_add_func("/findings/notes", test_notes);
    g_test_add_func("/findings/several-faults", test_several_faults);
    g_test_add_func("/findings/cabled-fabrics", test_cabled_fabrics);
    g_test_add_func("/findings/measured-memory", test_measured_step_needs_memory);
    g_test_add_func("/findings/bond", test_bond);
    g_test_add_func("/findings/mixed-gpus", test_mixed_gpus);
    g_test_add_func("/findings/better-algorithm", test_better_algorithm);
    g_test_add_func("/findings/presets", test_presets_have_no_fault);
    g_test_add_func("/findings/assumptions", test_assumptions_are_no_faults);
    g_test_add_func("/findings/choices", test_choices_are_no_faults);
    g_test_add_func("/findings/random-clusters", test_random_clusters);
    return g_test_run();
}
