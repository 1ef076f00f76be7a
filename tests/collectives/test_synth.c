/* Bounds and schedules against published figures, closed forms, and the same search without its symmetry. */
#include "collectives/bound.h"
#include "collectives/synth_verify.h"
#include "tests/support/random_cluster.h"
#include "topo/fat_tree.h"

#include <math.h>

static const double exactly = 1e-6;

static tp_synthesis *synthesize(const test_system *system, tp_collective collective, tp_tristate in_switch)
{
    tp_error error = {""};
    tp_synthesis *synthesis =
        tp_synthesize(system->job, collective, &(tp_synthesis_options){.in_switch = in_switch}, &error);

    g_assert_cmpstr(error.message, ==, "");
    return synthesis;
}

/* Returns the depth. */
static int assert_attained(const test_setup *setup, tp_collective collective, tp_tristate in_switch,
                           double gb_per_s)
{
    g_autoptr(test_system) system = test_system_new(setup);
    g_autoptr(tp_synthesis) synthesis = synthesize(system, collective, in_switch);

    assert_near(synthesis->bound, gb_per_s * 1e9, exactly);
    assert_near(synthesis->rate, gb_per_s * 1e9, exactly);
    g_assert_true(synthesis->optimal);
    return synthesis->depth;
}

/* ForestColl (Zhao et al., arXiv 2402.06787) gives the same All-Gather figures for its A100 systems. */
static void test_known_systems(void)
{
    static const struct {
        const char *preset;
        int nodes;
        double allgather, in_switch, alltoall;
    } systems[] = {
        {"preset:hgx4-a100", 1, 400, 0, 400},
        {"preset:dgx1-v100", 1, 1200 / 7.0, 0, 75},
        {"preset:dgx-a100", 1, 2400 / 7.0, 300, 2400 / 7.0},
        {"preset:dgx-a100", 2, 16 * 325 / 15.0, 200, 50},
        {"preset:dgx-a100", 4, 800 / 3.0, 200, 100 / 3.0},
        {"preset:dgx-a100", 8, 1600 / 7.0, 200, 200 / 7.0},
        {"preset:dgx-a100", 16384, 16384 * 200 / 16383.0, 200, 16384 * 25 / 16383.0},
        {"preset:gb200-nvl72", 18, 72 * 900 / 71.0, 900, 72 * 900 / 71.0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
        const test_setup *setup = IDEAL(systems[i].preset, .system.nodes = systems[i].nodes);
        assert_attained(setup, TP_ALLGATHER, TP_UNSTATED, systems[i].allgather);
        assert_attained(setup, TP_REDUCESCATTER, TP_UNSTATED, systems[i].allgather);
        assert_attained(setup, TP_ALLREDUCE, TP_NO, systems[i].allgather / 2);
        assert_attained(setup, TP_ALLTOALL, TP_UNSTATED, systems[i].alltoall);
        if (systems[i].in_switch > 0)
            assert_attained(setup, TP_ALLREDUCE, TP_YES, systems[i].in_switch);
    }
}

static void test_shallow_trees(void)
{
    g_assert_cmpint(assert_attained(IDEAL("preset:dgx-h100"), TP_ALLGATHER, TP_UNSTATED, 3600 / 7.0), ==, 1);
    g_assert_cmpint(assert_attained(IDEAL("preset:dgx-h100"), TP_ALLREDUCE, TP_NO, 1800 / 7.0), ==, 1);
    g_assert_cmpint(assert_attained(IDEAL("preset:dgx2"), TP_BROADCAST, TP_UNSTATED, 150), ==, 2);
    g_assert_cmpint(assert_attained(IDEAL("preset:gb200-nvl72"), TP_ALLGATHER, TP_UNSTATED, 72 * 900 / 71.0),
                    ==, 1);
    g_assert_cmpint(assert_attained(IDEAL("preset:dgx-a100", .system.nodes = 128), TP_ALLGATHER, TP_UNSTATED,
                                    128 * 200 / 127.0),
                    ==, 2);
}

static void test_cut(void)
{
    g_autoptr(test_system) system =
        test_system_new(IDEAL("preset:dgx-a100", .system.nodes = 16, .edits = "node5/nic2:net=off"));
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLGATHER, TP_UNSTATED);
    int links = 0;

    assert_near(synthesis->rate, 128 * 175e9 / 120, exactly);
    assert_near(synthesis->cut.capacity, 175e9, exactly);
    g_assert_true(synthesis->bound_is_cut);
    g_assert_cmpint(synthesis->cut.senders, ==, 120);
    g_assert_cmpint(synthesis->cut.receiver.node, ==, 5);
    for (int i = 0; i < synthesis->cut.links.count; i++) {
        assert_contains(synthesis->cut.links.groups[i].link.address, "node5/nic");
        links += synthesis->cut.links.groups[i].count;
    }
    g_assert_cmpint(links, ==, 7);
}

/* Four leaves of two nodes, whose 16 NICs share the uplinks of two. */
static void test_oversubscribed(void)
{
    const test_setup *setup = IDEAL("<nodes count='8' type='preset:dgx-a100'/>"
                                    "<fabric wiring='top-of-rack' nodes-per-leaf='2' oversubscription='8'/>");

    assert_attained(setup, TP_ALLGATHER, TP_UNSTATED, 64 * 50 / 48.0);
    assert_attained(setup, TP_ALLTOALL, TP_UNSTATED, 64 * 50 / (16 * 48.0));
    assert_attained(setup, TP_BROADCAST, TP_UNSTATED, 50);
}

/* Without P2P each of four GPUs under one switch gets its three shares through the uplink. The cut counts
 * them once, and only the dual sees that. */
static void test_staged(void)
{
    g_autofree char *matrix = test_uniform_matrix(4, 0);
    const double pcie = TEST_PCIE3 / 1e9;

    assert_attained(IDEAL(matrix, {.gpu = "v100-pcie", .pcie = "3"}), TP_ALLGATHER, TP_UNSTATED,
                    4 * pcie / 3);
    assert_attained(IDEAL(matrix, {.gpu = "v100-pcie", .pcie = "3", .p2p = TP_NO}), TP_ALLGATHER, TP_UNSTATED,
                    4 * pcie / 12);
    assert_attained(IDEAL(matrix, {.gpu = "v100-pcie", .pcie = "3", .p2p = TP_NO}), TP_ALLREDUCE, TP_UNSTATED,
                    pcie / 6);
}

/* A GPU with two links can be a leaf of every tree, while the halves make it a root as well. */
static void test_halves_are_not_the_bound(void)
{
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx-a100", .edits = "gpu3:nvlink=2"));
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLREDUCE, TP_UNSTATED);

    assert_near(synthesis->halves_rate, 8 * 50e9 / 7 / 2, exactly);
    assert_near(synthesis->rate, 50e9, exactly);
    g_assert_true(synthesis->optimal && synthesis->bound_is_cut);
}

/* 2,048 nodes on a 2:1 fat tree of three tiers. Every `step`th has lost a NIC. */
static test_system *damaged_cluster(int step)
{
    g_autoptr(GString) edits = g_string_new(NULL);

    for (int node = 3; node < 2048; node += step)
        g_string_append_printf(edits, "node%d/nic%d:net=off ", node, node % 7);
    return test_system_new(
        IDEAL("preset:dgx-a100", {.nodes = 2048, .switch_ports = 32, .oversubscription = 2}, edits->str));
}

/* A few roots have nearly all the data. */
static void test_few_faults(void)
{
    g_autoptr(test_system) system = damaged_cluster(700);
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLGATHER, TP_UNSTATED);

    assert_near(synthesis->rate, 175e9 * 2048 / 2047, exactly);
    g_assert_true(synthesis->optimal);
}

/* Every NIC that is left must be full. */
static void test_allreduce_with_faults(void)
{
    g_autoptr(test_system) system = damaged_cluster(300);
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLREDUCE, TP_UNSTATED);

    assert_near(synthesis->rate, synthesis->bound, exactly);
    assert_near(synthesis->rate, (2048 * 8 - 7) * 25e9 / (2 * 2047), exactly);
}

/* Making these trees shallow stalls the simplex. */
static void test_stalled_simplex(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP(
        "preset:dgx-a100", {.nodes = 64, .switch_ports = 32, .oversubscription = 4}, "node61/nic0:net=off"));
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_BROADCAST, TP_UNSTATED);

    assert_near(synthesis->rate, synthesis->cut.capacity, exactly);
}

static void test_too_many_faults_for_trees(void)
{
    g_autoptr(test_system) system = damaged_cluster(13);
    g_autoptr(tp_synthesis) gather = synthesize(system, TP_ALLGATHER, TP_UNSTATED);
    g_autoptr(tp_synthesis) reduce = synthesize(system, TP_ALLREDUCE, TP_UNSTATED);
    g_autoptr(tp_synthesis) exchange = synthesize(system, TP_ALLTOALL, TP_UNSTATED);

    assert_near(gather->bound, 175e9 * 2048 / 2047, exactly);
    assert_near(reduce->bound, (2048 * 8 - 158) * 25e9 / (2 * 2047), exactly);
    g_assert_cmpfloat(exchange->bound, <, 0.6 * 25e9);
    g_assert_cmpfloat(gather->rate, ==, 0);
    g_assert_false(gather->optimal || reduce->optimal || exchange->optimal);
}

/* The message that leaves a node may take all eight NICs, and the GPUs' own links have room to pass it to
 * them. */
static void test_sendrecv_across_nodes(void)
{
    g_autoptr(test_system) slow =
        test_system_new(IDEAL("preset:dgx-a100", {.nodes = 12, .nic_rate = 50e9 / 8}));
    g_autoptr(test_system) large = test_system_new(IDEAL("preset:dgx-a100", .system.nodes = 8192));
    g_autoptr(tp_synthesis) scheduled = synthesize(slow, TP_SENDRECV, TP_UNSTATED);
    g_autoptr(tp_synthesis) bounded = synthesize(large, TP_SENDRECV, TP_UNSTATED);

    assert_near(scheduled->rate, 8 * 50e9 / 8, exactly);
    g_assert_true(scheduled->optimal);
    assert_near(bounded->bound, 8 * 25e9, exactly);
    g_assert_cmpfloat(bounded->rate, ==, 0);
}

static void test_unproven(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx-h100"));
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLREDUCE, TP_UNSTATED);

    g_assert_true(synthesis->in_switch);
    g_assert_cmpfloat(synthesis->rate, <, synthesis->bound);
    g_assert_false(synthesis->optimal);
}

/* What the listed trees put on each NIC and each leaf's uplinks, out and in, and the rate of each root. */
typedef struct {
    const tp_job *job;
    tp_loads *loads;
    double *sent;
} tally;

static int load_nic(const tally *sum, int rank, int nic, bool inwards, double rate)
{
    const tp_cluster *cluster = sum->job->cluster;
    int node = tp_job_gpu(sum->job, rank).node;

    tp_loads_add(sum->loads,
                 cluster->first_link[node] + 2 * tp_cluster_graph(cluster, node)->net[nic] + inwards, rate);
    return cluster->fabric->type->leaf(cluster->fabric, node, nic);
}

static void tally_tree(const tp_tree *tree, void *context)
{
    const tally *sum = context;
    const tp_fabric *fabric = sum->job->cluster->fabric;
    g_autofree bool *reached = g_new0(bool, sum->job->ranks);

    g_assert_cmpint(tree->edge_count, ==, sum->job->ranks - 1);
    sum->sent[tree->root] += tree->rate;
    reached[tree->root] = true;
    for (const tp_tree_edge *edge = tree->edges; edge < tree->edges + tree->edge_count; edge++) {
        g_assert_true(reached[edge->from] && !reached[edge->to]);
        reached[edge->to] = true;
        if (edge->from_nic < 0) {
            g_assert_cmpint(tp_job_island_of(sum->job, edge->from), ==, tp_job_island_of(sum->job, edge->to));
            continue;
        }
        int from = load_nic(sum, edge->from, edge->from_nic, false, tree->rate);
        int to = load_nic(sum, edge->to, edge->to_nic, true, tree->rate);
        if (fabric->type == &tp_fat_tree_type && !fabric->hashed)
            tp_fabric_route(fabric, from, to, 0, 1, tree->rate, sum->loads);
    }
}

static void assert_trees_fit(const test_system *system)
{
    const tp_job *job = system->job;
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLGATHER, TP_UNSTATED);
    g_autoptr(tp_loads) loads = tp_loads_new(job->cluster->link_count);
    g_autofree double *sent = g_new0(double, job->ranks);

    g_assert_true(synthesis->optimal);
    tp_visit_trees(synthesis, tally_tree, &(tally){job, loads, sent});
    for (int rank = 0; rank < job->ranks; rank++)
        assert_near(sent[rank] * job->ranks, synthesis->rate, exactly);
    for (guint i = 0; i < loads->touched->len; i++)
        g_assert_cmpfloat(loads->amounts[tp_loads_link(loads, i)], <=,
                          tp_job_capacity(job, tp_loads_link(loads, i)) * (1 + exactly));
}

static void test_trees_fit(void)
{
    const test_setup *setups[] = {
        IDEAL("<nodes count='26' type='preset:aws-p4d'/><fabric net='ib' wiring='top-of-rack' "
              "nodes-per-leaf='3' "
              "nodes-per-pod='6' oversubscription='2' core-oversubscription='4'/>"),
        IDEAL("preset:dgx-h100", {.nodes = 20, .switch_ports = 8, .oversubscription = 3},
              "node7/nic1:net=100"),
        IDEAL("preset:gb200-nvl72", {.nodes = 60}),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(setups); i++) {
        g_autoptr(test_system) system = test_system_new(setups[i]);
        assert_trees_fit(system);
    }
    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, seed % 2);
        assert_trees_fit(system);
    }
}

static void test_symmetry_changes_nothing(void)
{
    static const tp_collective collectives[] = {TP_ALLGATHER, TP_ALLTOALL, TP_ALLREDUCE, TP_BROADCAST};

    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, seed % 3);
        tp_collective collective = collectives[seed % G_N_ELEMENTS(collectives)];
        g_autoptr(tp_synthesis) synthesis = synthesize(system, collective, TP_NO);
        g_autoptr(tp_wiring_graph) whole =
            tp_wiring_new(system->job, system->job->nodes, collective == TP_ALLREDUCE, G_MAXINT);
        g_autoptr(tp_packing) packing =
            tp_pack_trees(&(tp_task){.wiring = whole, .collective = collective},
                          (tp_packing_goal){2 * synthesis->bound, HUGE_VAL, false, HUGE_VAL});

        g_assert_true(synthesis->optimal);
        assert_near(synthesis->rate, packing->rate, exactly);
        assert_near(synthesis->bound, packing->rate, exactly);
        if (collective != TP_ALLTOALL && !(whole->mirrored && whole->staged))
            assert_near(synthesis->cut.rate, tp_tightest_cut(whole, collective != TP_ALLGATHER).rate,
                        exactly);
    }
}

/* Only large clusters go by descent, so it is tried on small ones too, with their twins and switches. */
static void test_descent_on_clusters(void)
{
    for (guint32 seed = 0; seed < 40; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, seed % 3);
        g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLTOALL, TP_UNSTATED);
        tp_forest *forest = synthesis->forest;
        tp_task task = forest->packing->task;
        double rate = synthesis->rate;
        tp_error error;

        tp_packing_free(forest->packing);
        forest->packing = tp_pack_by_descent(&task, (tp_packing_goal){synthesis->cut.rate, 1e9, false, 1e9});
        g_assert_true(tp_verify_synthesis(synthesis, &error));
        assert_near(synthesis->rate, rate, exactly);
        assert_near(forest->packing->bound, rate, exactly);
    }
}

/* So many GPUs differ that it goes by descent. */
static void test_alltoall_with_faults(void)
{
    g_autoptr(test_system) system = damaged_cluster(130);
    g_autoptr(tp_synthesis) synthesis = synthesize(system, TP_ALLTOALL, TP_UNSTATED);

    g_assert_cmpuint(synthesis->forest->wiring->roots->len, >, 256);
    assert_near(synthesis->rate, synthesis->cut.rate, exactly);
}

static double simulated_seconds(const test_system *system, tp_collective collective, const tp_flow *flow)
{
    tp_error error;
    tp_simulation *simulation = tp_simulate(
        system->job,
        &(tp_scenario){true, collective, "synth", TEST_BYTES, flow, flow != NULL, .traced = true}, &error);
    double seconds = simulation->collective.seconds;

    g_assert_cmpfloat(seconds, >=, simulation->alone.seconds * (1 - exactly));
    tp_simulation_free(simulation);
    return seconds;
}

static void test_simulated(void)
{
    for (guint32 seed = 0; seed < 42; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, true);
        tp_collective collective = seed % TP_COLLECTIVES;
        g_autoptr(tp_synthesis) synthesis = synthesize(system, collective, TP_UNSTATED);

        g_assert_cmpfloat(synthesis->rate, <=, synthesis->bound * (1 + exactly));
        assert_near(simulated_seconds(system, collective, NULL), TEST_BYTES / synthesis->rate, exactly);
    }

    /* An endless flow takes half of one NIC, in a node that only a twin stands for. */
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx-a100", .system.nodes = 4));
    assert_near(simulated_seconds(system, TP_ALLGATHER, &(tp_flow){{2, 0}, {3, 0}, 1e15, 0}),
                2 * TEST_BYTES / (800e9 / 3), exactly);
}

static void test_headroom(void)
{
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx-a100", .system.nodes = 4));
    tp_prediction ring;
    tp_headroom headroom;
    tp_error error;

    g_assert_true(tp_predict(system->job, TP_ALLREDUCE, "ring", TEST_BYTES, &ring, &error));
    g_assert_true(tp_find_headroom(system->job, TP_ALLREDUCE, &ring, &headroom));
    assert_near(headroom.bound, 400e9 / 3 * 62 / 32, exactly);
    assert_near(headroom.attainable, headroom.bound, exactly);
    assert_near(headroom.share, 200e9 / headroom.bound, exactly);
}

static void test_nccl_stays_below(void)
{
    tp_listing *presets = tp_list_presets();

    for (const tp_listing *preset = presets; preset->name; preset++) {
        g_autofree char *input = g_strconcat("preset:", preset->name, NULL);
        for (tp_collective collective = 0; collective < TP_SENDRECV; collective++) {
            g_autoptr(test_system) system = test_system_new(SETUP(input, .line_rate = collective % 2));
            g_autoptr(tp_synthesis) synthesis = synthesize(system, collective, TP_UNSTATED);
            tp_prediction nccl;
            tp_error error;

            g_test_message("%s %s", input, tp_collective_name(collective));
            g_assert_true(tp_predict(system->job, collective, NULL, TEST_BYTES, &nccl, &error));
            g_assert_cmpfloat(nccl.algorithm_bandwidth, <=, synthesis->bound * (1 + exactly));
        }
    }
    tp_listings_free(presets);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/synth/known-systems", test_known_systems);
    g_test_add_func("/synth/shallow-trees", test_shallow_trees);
    g_test_add_func("/synth/cut", test_cut);
    g_test_add_func("/synth/oversubscribed", test_oversubscribed);
    g_test_add_func("/synth/staged", test_staged);
    g_test_add_func("/synth/halves-are-not-the-bound", test_halves_are_not_the_bound);
    g_test_add_func("/synth/few-faults", test_few_faults);
    g_test_add_func("/synth/allreduce-with-faults", test_allreduce_with_faults);
    g_test_add_func("/synth/stalled-simplex", test_stalled_simplex);
    g_test_add_func("/synth/too-many-faults-for-trees", test_too_many_faults_for_trees);
    g_test_add_func("/synth/sendrecv-across-nodes", test_sendrecv_across_nodes);
    g_test_add_func("/synth/unproven", test_unproven);
    g_test_add_func("/synth/trees-fit", test_trees_fit);
    g_test_add_func("/synth/symmetry-changes-nothing", test_symmetry_changes_nothing);
    g_test_add_func("/synth/descent-on-clusters", test_descent_on_clusters);
    g_test_add_func("/synth/alltoall-with-faults", test_alltoall_with_faults);
    g_test_add_func("/synth/simulated", test_simulated);
    g_test_add_func("/synth/headroom", test_headroom);
    g_test_add_func("/synth/nccl-stays-below", test_nccl_stays_below);
    return g_test_run();
}
