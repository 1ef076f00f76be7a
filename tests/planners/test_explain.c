/* Faults are planted as a user would cause them, and must be found in the timings. */
#include "planners/findings.h"
#include "planners/suspects.h"
#include "tests/planners/cause_support.h"
#include "tests/planners/log_support.h"
#include "tests/support/random_cluster.h"

#include <math.h>
#include <string.h>

/* A system, and a fault as a user would cause it: by settings or edits, not by the suspects' own code. */
typedef struct {
    const char *id;
    const char *system;
    int nodes;
    const char *setting;
    const char *edit;
} fault;

static const fault faults[] = {
    {"tcp-fallback", "preset:dgx-h100", 2, .setting = "NCCL_IB_DISABLE=1"},
    {"no-gpudirect", "preset:dgx-h100", 4, .setting = "NCCL_NET_GDR_LEVEL=LOC"},
    {"no-p2p", "preset:dgx-a100", 1, .setting = "NCCL_P2P_DISABLE=1"},
    {"few-channels", "preset:dgx-h100", 1, .setting = "NCCL_MAX_NCHANNELS=2"},
    {"fewer-nics", "preset:dgx-h100", 4, .setting = "NCCL_IB_HCA=mlx5_0,mlx5_4"},
    {"nvlink-degraded", "preset:dgx-h100", 1, .edit = "gpu5:nvlink=6"},
    {"narrow-slot", "preset:pcie4-switch", 1, .edit = "gpu2:pcie=x2"},
    {"slow-link", "preset:dgx-h100", 4, .edit = "*/nic3:net=100Gb/s"},
    {"nvlink-domain-off", "preset:gb200-nvl72", 4, .setting = "NCCL_MNNVL_ENABLE=0"},
};

/* All-Reduce from 1 KiB to 8 GiB, with 5% of noise and one wild row. */
static char *measure(const tp_job *job, const char *heading, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *log = g_string_new(heading);
    int wild = g_rand_int_range(random, 26, 34);
    tp_error error;

    for (int power = 10; power <= 33; power++) {
        tp_prediction point;
        g_assert_true(tp_predict(job, TP_ALLREDUCE, NULL, ldexp(1, power), &point, &error));
        add_log_row(log, TP_ALLREDUCE, tp_job_gpus(job), point.bytes,
                    point.seconds * (power == wild ? 9 : g_rand_double_range(random, 0.95, 1.05)));
    }
    return g_string_free(log, false);
}

static char *measure_fault(const fault *planted, const char *heading, guint32 seed)
{
    g_autoptr(test_system) system =
        test_system_new(SETUP(planted->system, {.nodes = planted->nodes}, planted->edit, planted->setting));

    return measure(system->job, heading, seed);
}

static tp_explanation *explain(const char *log, const char *system, int nodes)
{
    g_autoptr(tp_runs) runs = must_load_log(log, system, &(tp_run_options){.system.nodes = nodes});
    tp_error error;
    tp_explanation *explanation = tp_explain_run(runs->runs, &error);

    g_assert_nonnull(explanation);
    return explanation;
}

static void test_planted_faults_are_found(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        for (guint32 seed = 0; seed < 3; seed++) {
            g_autofree char *log = measure_fault(&faults[i], "", seed);
            g_autoptr(tp_explanation) explanation = explain(log, faults[i].system, faults[i].nodes);
            assert_found(explanation, faults[i].id);
        }
    }
}

static void test_oversubscription_is_found(void)
{
    g_autoptr(test_system) thin = test_system_new(
        SETUP("<nodes count='8' type='preset:dgx-h100'/><fabric nodes-per-leaf='1' oversubscription='4'/>"));
    g_autofree char *log = measure(thin->job, "", 1);
    g_autoptr(tp_explanation) explanation = explain(log, "preset:dgx-h100", 8);

    assert_found(explanation, "oversubscribed");
}

static void test_hashed_routing_is_found(void)
{
    tp_system_options fabric = {.nodes = 32, .wiring = "top-of-rack", .switch_ports = 32, .routing = "ecmp"};
    tp_error error;
    g_autoptr(test_system) hashed = test_system_new(SETUP("preset:dgx-h100", .system = fabric));
    g_autofree char *log = measure(hashed->job, "", 1);

    fabric.routing = "adaptive";
    g_autoptr(tp_runs) runs = must_load_log(log, "preset:dgx-h100", &(tp_run_options){.system = fabric});
    g_autoptr(tp_explanation) explanation = tp_explain_run(runs->runs, &error);
    assert_found(explanation, "ecmp-collisions");
}

/* The log is of leaves that the inputs do not show. */
static void test_hashing_on_unknown_leaves(void)
{
    tp_system_options fabric = {.nodes = 32, .network = "roce", .wiring = "top-of-rack", .switch_ports = 32};
    tp_error error;
    g_autoptr(test_system) hashed = test_system_new(SETUP("preset:dgx-h100", .system = fabric));
    g_autofree char *log = measure(hashed->job, "", 1);
    g_autoptr(tp_runs) runs =
        must_load_log(log, "preset:dgx-h100", &(tp_run_options){.system = {.nodes = 32, .network = "roce"}});
    g_autoptr(tp_explanation) explanation = tp_explain_run(runs->runs, &error);
    const tp_cause *cause = cause_named(explanation, "ecmp-collisions");

    g_assert_true(cause && cause->fits && (cause == explanation->causes || cause->tied));
}

#define SWITCHED_GPUS(acs) "<pcie-switch><gpu model='a100-pcie' count='4' " acs "/></pcie-switch>"
#define SWITCHED_NODE(acs) "<node-type><cpu>" SWITCHED_GPUS(acs) "</cpu></node-type>"

static void test_acs(void)
{
    g_autoptr(test_system) redirected = test_system_new(SETUP(SWITCHED_NODE("acs='yes'")));
    g_autofree char *log = measure(redirected->job, "", 1);
    g_autofree char *unknown =
        test_scratch_file("unknown.xml", "<cluster version='1'>" SWITCHED_NODE("") "</cluster>");
    g_autofree char *off =
        test_scratch_file("off.xml", "<cluster version='1'>" SWITCHED_NODE("acs='no'") "</cluster>");
    g_autoptr(tp_explanation) suspected = explain(log, unknown, 1);
    g_autoptr(tp_explanation) ruled_out = explain(log, off, 1);

    assert_found(suspected, "acs-redirect");
    g_assert_null(cause_named(ruled_out, "acs-redirect"));
}

static void test_bond(void)
{
    static const fault halved = {NULL, "preset:dgx-h100", 4, .edit = "*/nic*:net=200Gb/s"};
    g_autofree char *log = measure_fault(&halved,
                                         "a:1:1 [0] NCCL INFO NET/IB : Using [0]mlx5_bond_0:1/RoCE "
                                         "[1]b [2]c [3]d [4]e [5]f [6]g [7]h\n",
                                         1);
    g_autoptr(tp_explanation) explanation = explain(log, halved.system, halved.nodes);

    g_assert_cmpstr(explanation->causes->id, ==, "bonded-nic");
}

static void test_healthy_runs_are_cleared(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autofree char *log =
            measure_fault(&(fault){.system = faults[i].system, .nodes = faults[i].nodes}, "", i);
        g_autoptr(tp_explanation) explanation = explain(log, faults[i].system, faults[i].nodes);
        g_assert_cmpint(explanation->verdict, ==, TP_AS_EXPECTED);
        g_assert_cmpint(explanation->cause_count, ==, 0);
        assert_near(explanation->ratio, 1, 0.06);
    }
}

static void test_debug_lines_win(void)
{
    static const fault slow_nic = {NULL, "preset:dgx-h100", 4, .edit = "*/nic3:net=50Gb/s"};
    static const struct {
        const char *heading;
        const char *id;
    } cases[] = {
        {"a:1:1 [0] NCCL INFO Using network Socket\n", "tcp-fallback"},
        {"a:1:1 [0] NCCL INFO Channel 00/0 : 7[7] -> 8[0] [send] via NET/OFI/0\n", "no-gpudirect"},
        {"a:1:1 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0:192.0.2.1<0>\n", "fewer-nics"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *log = measure_fault(&slow_nic, cases[i].heading, 1);
        g_autoptr(tp_explanation) explanation = explain(log, slow_nic.system, slow_nic.nodes);
        g_assert_cmpstr(explanation->causes->id, ==, cases[i].id);
        g_assert_cmpint(explanation->causes->sighting, ==, TP_SHOWN);
    }

    g_autofree char *log = measure_fault(&faults[0], "a:1:1 [0] NCCL INFO Using network IB\n", 1);
    g_autoptr(tp_explanation) explanation = explain(log, faults[0].system, faults[0].nodes);
    g_assert_cmpint(explanation->verdict, ==, TP_SLOW);
    g_assert_null(cause_named(explanation, "tcp-fallback"));
}

/* Losing NVLS costs too little for timings alone to show. */
static void test_nvls_off(void)
{
    static const char heading[] = "a:1:1 [0] NCCL INFO 24 coll channels, 0 nvls channels\n";
    g_autofree char *log =
        measure_fault(&(fault){NULL, "preset:dgx-h100", 1, .setting = "NCCL_NVLS_ENABLE=0"}, heading, 1);
    g_autoptr(tp_explanation) explanation = explain(log, "preset:dgx-h100", 1);

    assert_found(explanation, "nvls-off");
}

static void test_beyond_every_fault_and_beyond_the_wires(void)
{
    g_autoptr(GString) crawl = g_string_new(NULL);
    g_autoptr(GString) flight = g_string_new(NULL);

    add_log_row(crawl, TP_ALLREDUCE, 8, 1e9, 20);
    add_log_row(flight, TP_ALLREDUCE, 8, 1e9, 1e-3);
    g_autoptr(tp_explanation) slow = explain(crawl->str, "preset:dgx-a100", 1);
    g_autoptr(tp_explanation) fast = explain(flight->str, "preset:dgx-a100", 1);
    assert_contains(slow->summary, "No single known fault fits");
    g_assert_cmpint(fast->verdict, ==, TP_FASTER);
}

static void test_a_fast_run_in_place_clears_the_hardware(void)
{
    g_autoptr(tp_explanation) explanation =
        explain("8000000000 2000000000 float sum -1 200000 40.00 70.00 0 56000 142.86 250.00 0",
                "preset:dgx-a100", 1);

    g_assert_cmpint(explanation->verdict, ==, TP_AS_EXPECTED);
    assert_contains(explanation->summary, "In place it reaches 250");
}

static void test_a_fault_in_the_matrix_is_not_called_normal(void)
{
    g_autofree char *log =
        measure_fault(&(fault){NULL, "preset:dgx-h100", 1, .edit = "gpu5:nvlink=6"}, "", 1);
    g_autoptr(tp_runs) runs = must_load_log(
        log, "preset:dgx-h100", &(tp_run_options){.edits = (const char *[]){"gpu5:nvlink=6", NULL}});
    tp_error error;
    g_autoptr(tp_explanation) explanation = tp_explain_run(runs->runs, &error);

    g_assert_cmpint(explanation->verdict, ==, TP_AS_EXPECTED);
    g_assert_cmpint(explanation->fault_count, ==, 1);
    assert_contains(explanation->summary, "shows a fault");
}

static void test_misreadings(void)
{
    g_autoptr(tp_explanation) explanation = explain(
        "8000000 2000000 float sum -1 100.00 80.00 140.00 0\n# Avg bus bandwidth : 31", "preset:dgx-h100", 1);
    g_autofree char *notes = g_strjoinv("\n", explanation->notes);

    assert_contains(notes, "busbw (140 GB/s at best) with a link's rate. algbw (80)");
    assert_contains(notes, "of 31 GB/s mixes in small messages");
    assert_contains(notes, "450 GB/s one way; datasheets add both ways and say 900");
    assert_contains(notes, "do not fill the links");
}

static void assert_retuned_as_rebuilt(const tp_suspect_kind *kind, double degree, const tp_job *job)
{
    g_auto(tp_planted) planted = {0};
    tp_error error;

    g_assert_true(tp_plant(kind, degree, job, &(tp_evidence){0}, &planted));
    g_autoptr(tp_job) rebuilt = tp_job_moved(job, job->cluster, planted.settings, &error);
    for (tp_collective collective = 0; collective < TP_COLLECTIVES; collective++)
        g_assert_cmpfloat(tp_peak_bandwidth(planted.job, collective), ==,
                          tp_peak_bandwidth(rebuilt, collective));
}

/* The degrees share the costs that the first of them works out. */
static void test_a_retuned_job_is_as_one_built_afresh(void)
{
    for (guint32 seed = 0; seed < 10; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, false);
        for (int index = 0; tp_suspect_at(index); index++) {
            const tp_suspect_kind *kind = tp_suspect_at(index);
            for (int i = 0; kind->only_retunes && i < TP_MOST_DEGREES && kind->degrees[i] != 0; i++)
                assert_retuned_as_rebuilt(kind, kind->degrees[i], system->job);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/explain/planted", test_planted_faults_are_found);
    g_test_add_func("/explain/oversubscribed", test_oversubscription_is_found);
    g_test_add_func("/explain/acs", test_acs);
    g_test_add_func("/explain/hashed-routing", test_hashed_routing_is_found);
    g_test_add_func("/explain/unknown-leaves", test_hashing_on_unknown_leaves);
    g_test_add_func("/explain/bond", test_bond);
    g_test_add_func("/explain/healthy", test_healthy_runs_are_cleared);
    g_test_add_func("/explain/debug-lines", test_debug_lines_win);
    g_test_add_func("/explain/nvls-off", test_nvls_off);
    g_test_add_func("/explain/extremes", test_beyond_every_fault_and_beyond_the_wires);
    g_test_add_func("/explain/in-place", test_a_fast_run_in_place_clears_the_hardware);
    g_test_add_func("/explain/known-fault", test_a_fault_in_the_matrix_is_not_called_normal);
    g_test_add_func("/explain/misreadings", test_misreadings);
    g_test_add_func("/explain/retuned", test_a_retuned_job_is_as_one_built_afresh);
    return g_test_run();
}
