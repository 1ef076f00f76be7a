/* Placement within one node: exact, and kind to what is left. */
#include "tests/planners/place_support.h"

static void assert_exact(const test_system *system, tp_placer *placer, guint64 free, tp_place_request request)
{
    g_autofree char *list = tp_format_gpus(free);
    tp_settings *settings = system->job->settings;

    request.free = list;
    g_autoptr(tp_placement) placement = placed(placer, &request);
    double fastest = fastest_of_all(system, settings, free, &request);

    g_test_message("%d of %s for %s", request.gpus, list, tp_collective_name(request.collective));
    g_assert_cmpuint(devices_of(placement) & ~free, ==, 0);
    assert_near(predicted_seconds(system, settings, devices_of(placement), &request), fastest, 2e-6);
    assert_near(placement->seconds, fastest, 2e-6);
    assert_near(placement->least_seconds, fastest, 2e-6);
    g_assert_cmpstr(placement->bound, ==, "search");
}

/* One placer answers them all, so what it remembers is tested too. */
static void assert_random_requests_exact(const test_setup *setup, guint32 seed, int requests)
{
    static const double sizes[] = {4096, 4 << 20, TEST_BYTES};
    g_autoptr(test_system) system = test_system_new(setup);
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    for (int i = 0; i < requests; i++) {
        guint64 free = random_devices(random, system->job->ranks, g_rand_int_range(random, 4, 10));
        assert_exact(
            system, placer, free,
            (tp_place_request){.gpus = g_rand_int_range(random, 2, tp_count_gpus(free)),
                               .collective = (tp_collective)g_rand_int_range(random, 0, TP_COLLECTIVES),
                               .sizes = &sizes[g_rand_int_range(random, 0, G_N_ELEMENTS(sizes))],
                               .size_count = 1});
    }
}

static void test_machines(void)
{
    const test_setup *setups[] = {
        SETUP("preset:dgx1-v100"),
        IDEAL("preset:dgx1-p100", .edits = "gpu0-gpu3:nvlink=off"),
        SETUP("preset:dgx2", .edits = "gpu3:nvlink=2 gpu9:nvlink=off"),
        SETUP("preset:dgx-h100", .edits = "gpu0:nvlink=6 gpu5:pcie=x4"),
        SETUP("preset:pcie8-bridged", .edits = "gpu0-gpu1:nvlink=4 switch0:pcie=x8"),
        SETUP("preset:pcie8-switched", .edits = "gpu1:pcie=x4 gpu6:pcie=gen3"),
        SETUP("preset:pcie8-direct", .edits = "cpu0-cpu1:socket=10GB/s"),
    };

    for (guint32 i = 0; i < G_N_ELEMENTS(setups); i++)
        assert_random_requests_exact(setups[i], i, 40);
}

static void test_random_meshes(void)
{
    for (guint32 seed = 0; seed < 15; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) xml =
            g_string_new("<node-type><cpu count='2'><pcie-switch><gpu model='a100-pcie' count='2'/>"
                         "</pcie-switch><gpu model='a100-pcie' count='2'/></cpu>");

        for (int pair = 0; pair < 8 * 8; pair++)
            if (pair / 8 < pair % 8 && g_rand_int_range(random, 0, 3) == 0)
                g_string_append_printf(xml, "<nvlink gpus='%d %d' links='%d'/>", pair / 8, pair % 8,
                                       g_rand_int_range(random, 1, 3));
        assert_random_requests_exact(SETUP(g_string_append(xml, "</node-type>")->str), seed, 10);
    }
}

/* On ideal wires the choice is the faster of ring and tree, which tests the bound on both. */
static void test_bounds_spare_the_best(void)
{
    static const char *const algorithms[] = {NULL, "ring", "tree"};

    for (guint32 seed = 0; seed < 36; seed++) {
        g_autofree char *xml = random_mesh(seed, "h100-sxm", 10, 15 + 2 * (int)seed);
        g_autoptr(test_system) system = test_system_new(seed % 2 ? SETUP(xml) : IDEAL(xml));
        g_autoptr(tp_placer) placer = placer_on(system);

        assert_exact(system, placer, tp_first_gpus(10),
                     (tp_place_request){.gpus = 3 + (int)seed % 5, .algorithm = algorithms[seed % 3]});
    }
}

static void test_half_of_sixteen(void)
{
    g_autofree char *xml = random_mesh(1, "h100-sxm", 16, 110);
    g_autoptr(test_system) system = test_system_new(SETUP(xml));
    g_autoptr(tp_placer) placer = placer_on(system);

    assert_exact(system, placer, tp_first_gpus(16), (tp_place_request){.gpus = 8});
}

/* Sparse meshes mix direct, relayed and PCIe routes, which the bounds on AllToAll and on rings tell apart. */
static void test_sparse_meshes(void)
{
    for (guint32 seed = 0; seed < 48; seed++) {
        g_autofree char *xml = random_mesh(seed, "h100-sxm", 10, 5 + (int)seed / 2);
        g_autoptr(test_system) system = test_system_new(seed % 3 ? SETUP(xml) : IDEAL(xml));
        g_autoptr(tp_placer) placer = placer_on(system);

        assert_exact(system, placer, tp_first_gpus(10),
                     (tp_place_request){.gpus = 2 + (int)seed % 7,
                                        .collective = seed % 2 ? TP_ALLTOALL : TP_ALLGATHER});
    }
}

static void test_exchange_on_half_of_sixteen(void)
{
    g_autofree char *xml = random_mesh(2, "h100-sxm", 16, 45);
    g_autoptr(test_system) system = test_system_new(SETUP(xml));
    g_autoptr(tp_placer) placer = placer_on(system);

    assert_exact(system, placer, tp_first_gpus(16), (tp_place_request){.gpus = 8, .collective = TP_ALLTOALL});
}

/* Too many subsets to list. Eight scattered GPUs of a ring have two links between every pair. */
static void test_planted_board(void)
{
    assert_placed(
        SETUP("<node-type><cpu><gpu model='h100-sxm' count='48'/></cpu><nvlink shape='ring' links='2'/>"
              "<nvlink gpus='1,5,9,14,17,22,35,41' links='2'/></node-type>"),
        ASK(.gpus = 8), "node0/gpu[1,5,9,14,17,22,35,41]");
}

/* Each GPU has two neighbours either way, but only the hexagon has a ring. */
static void test_triangles_are_no_hexagon(void)
{
    assert_placed(
        IDEAL("<node-type><cpu><gpu model='a100-pcie' count='12'/></cpu><nvlink gpus='0-2' links='6'/>"
              "<nvlink gpus='3-5' links='6'/><nvlink shape='ring' gpus='6-11' links='6'/></node-type>"),
        ASK(.gpus = 6, .algorithm = "ring"), "node0/gpu[6-11]");
}

/* GPUs 0, 1, 2, 4 and 7 hang on the two links between 0 and 4, and NCCL adds no PCIe ring to those it relays.
 */
static void test_direct_rings_win_ties(void)
{
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx1-v100"));
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(tp_placement) placement =
        placed(placer, ASK(.score = "0,1,2,4,7", .free = "3", .algorithm = "ring"));
    g_autoptr(tp_placement) triangle = placed(placer, ASK(.gpus = 3, .free = "0-4", .algorithm = "ring"));

    assert_near(placement->scored_points->bus_bandwidth, 2 * TEST_NVLINK, 1e-9);
    g_assert_cmpuint(devices_of(triangle) & tp_gpu_bit(4), ==, 0);
}

static void test_remainder(void)
{
    assert_placed(SETUP("preset:pcie8-bridged"), ASK(.gpus = 1, .free = "0-4"), "node0/gpu[4]");
    assert_placed(SETUP("preset:pcie8-bridged"), ASK(.gpus = 1, .free = "0,1,3"), "node0/gpu[3]");
    assert_placed(SETUP("preset:pcie8-bridged"), ASK(.gpus = 2, .free = "0-5"), "node0/gpu[4,5]");
    assert_placed(SETUP("preset:dgx-h100"), ASK(.gpus = 2, .free = "0-3,5,7"), "node0/gpu[5,7]");
    assert_placed(SETUP("preset:dgx1-v100"), ASK(.gpus = 2, .free = "0-3,5,6"), "node0/gpu[5,6]");
}

static void test_remainder_is_best_of_equals(void)
{
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx1-v100"));
    g_autoptr(tp_placer) placer = placer_on(system);
    tp_settings *settings = system->job->settings;

    for (guint64 free = 0x1f; free < 0x100; free++) {
        g_autofree char *list = tp_format_gpus(free);
        tp_place_request request = {.gpus = 1, .free = list, .algorithm = "ring"};
        if (tp_count_gpus(free) < 3)
            continue;

        g_autoptr(tp_placement) placement = placed(placer, &request);
        request.gpus = tp_count_gpus(free) - 1;
        assert_near(predicted_seconds(system, settings, free & ~devices_of(placement), &request),
                    fastest_of_all(system, settings, free, &request), 2e-6);
    }
}

static void test_groups(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx1-v100"));
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(tp_placement) pairs = placed(placer, ASK(.gpus = 4, .free = "0,1,2,4", .group = 2));
    const tp_machine *machine = system->cluster->graphs[0]->machine;

    for (int rank = 0; rank < 4; rank += 2)
        g_assert_cmpint(
            tp_machine_nvlinks_between(machine, pairs->ranks[rank].gpu, pairs->ranks[rank + 1].gpu), >, 0);
    g_assert_cmpstr(g_environ_getenv(pairs->hosts->environment, "CUDA_VISIBLE_DEVICES"), ==, "0,4,1,2");

    assert_placed(SETUP("preset:pcie8-bridged"), ASK(.gpus = 4, .free = "0-2,4,6,7", .group = 2),
                  "node0/gpu[0,1,6,7]");
    assert_not_placed(SETUP("preset:pcie8-bridged"), ASK(.gpus = 4, .group = 4), TP_NOTHING_FITS,
                      "groups of 4");
    assert_not_placed(SETUP("preset:pcie8-direct"), ASK(.gpus = 2, .group = 2), TP_NOTHING_FITS,
                      "groups of 2");
}

static void test_degraded(void)
{
    const test_setup *narrow = SETUP("preset:dgx-h100", .edits = "gpu0:pcie=x4 gpu2:nvlink=17");
    g_autoptr(test_system) system = test_system_new(narrow);
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(tp_placement) forced = placed(placer, ASK(.gpus = 7));

    assert_placed(narrow, ASK(.gpus = 1, .free = "0,4,5"), "node0/gpu[4]");
    assert_placed(narrow, ASK(.gpus = 6, .avoid_degraded = true), "node0/gpu[1,3-7]");
    assert_placed(SETUP("preset:dgx-h100", {.pcie = "4"}, "gpu0:pcie=x4"),
                  ASK(.gpus = 7, .avoid_degraded = true), "node0/gpu[1-7]");
    assert_not_placed(narrow, ASK(.gpus = 7, .avoid_degraded = true), TP_NOTHING_FITS, "leaving out 2");
    g_assert_cmpstr(forced->gpu_list, ==, "node0/gpu[0,1,3-7]");
    assert_contains(forced->warnings[0], "gpu0:pcie");
}

/* 64 GPUs have 10^18 halves. */
static void test_large_nodes(void)
{
    g_autoptr(test_system) system =
        test_system_new(SETUP("<node-type><cpu count='2'><pcie-switch count='16'><gpu model='h100-sxm' "
                              "count='2'/></pcie-switch></cpu>"
                              "<nvswitch links='18'/></node-type>",
                              .edits = "gpu5:nvlink=9"));
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(tp_placement) half = placed(placer, ASK(.gpus = 32));

    g_assert_cmpstr(half->bound, ==, "search");
    g_assert_cmpuint(devices_of(half) & tp_gpu_bit(5), ==, 0);
}

static void test_score(void)
{
    g_autoptr(test_system) system = test_system_new(IDEAL("preset:dgx1-v100"));
    g_autoptr(tp_placer) placer = placer_on(system);
    g_autoptr(tp_placement) poor = placed(placer, ASK(.score = "0,1", .algorithm = "ring"));
    g_autoptr(tp_placement) good = placed(placer, ASK(.score = "4,7", .algorithm = "ring"));

    assert_near(poor->scored_points->bus_bandwidth, TEST_NVLINK, 1e-9);
    assert_near(poor->points->bus_bandwidth, 2 * TEST_NVLINK, 1e-9);
    g_assert_cmpstr(good->gpu_list, ==, "node0/gpu[4,7]");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/place-node/machines", test_machines);
    g_test_add_func("/place-node/random-meshes", test_random_meshes);
    g_test_add_func("/place-node/bounds", test_bounds_spare_the_best);
    g_test_add_func("/place-node/half-of-sixteen", test_half_of_sixteen);
    g_test_add_func("/place-node/sparse-meshes", test_sparse_meshes);
    g_test_add_func("/place-node/exchange", test_exchange_on_half_of_sixteen);
    g_test_add_func("/place-node/planted-board", test_planted_board);
    g_test_add_func("/place-node/hexagon", test_triangles_are_no_hexagon);
    g_test_add_func("/place-node/direct-rings", test_direct_rings_win_ties);
    g_test_add_func("/place-node/remainder", test_remainder);
    g_test_add_func("/place-node/best-remainder", test_remainder_is_best_of_equals);
    g_test_add_func("/place-node/groups", test_groups);
    g_test_add_func("/place-node/degraded", test_degraded);
    g_test_add_func("/place-node/large", test_large_nodes);
    g_test_add_func("/place-node/score", test_score);
    return g_test_run();
}
