/* On ideal wires each time is the data over one link's rate, times a factor worked out by hand. */
#include "tests/support/system.h"

#define H100_LINKS (18 * TEST_NVLINK)
#define NIC (400 * TEST_GBPS)

/* The collective takes `passes` times as long as its bytes take at `rate`. */
#define assert_passes(setup, collective, algorithm, passes, rate)                                            \
    assert_near(test_predict(setup, collective, algorithm).seconds, (passes)*TEST_BYTES / (rate), 1e-6)

static void test_nvswitch(void)
{
    for (int gpus = 2; gpus <= 8; gpus++) {
        g_autofree char *devices = g_strdup_printf("0-%d", gpus - 1);
        const test_setup *board = IDEAL("preset:dgx-h100", .devices = devices);
        double others = (gpus - 1.0) / gpus;

        for (tp_collective collective = 0; collective < TP_COLLECTIVES; collective++)
            assert_near(
                test_predict(board, collective, collective == TP_ALLTOALL ? NULL : "ring").bus_bandwidth,
                H100_LINKS, 1e-9);
        assert_passes(board, TP_ALLREDUCE, "ring", 2 * others, H100_LINKS);
        assert_passes(board, TP_ALLREDUCE, "alltoall", 2 * others, H100_LINKS);
        assert_passes(board, TP_ALLREDUCE, "tree", gpus > 2 ? 2 : 1, H100_LINKS);
        assert_passes(board, TP_ALLREDUCE, "nvls", 1 + 1.0 / gpus, H100_LINKS);
        assert_passes(board, TP_ALLGATHER, "nvls", 1, H100_LINKS);
        assert_passes(board, TP_REDUCESCATTER, "alltoall", others, H100_LINKS);
        assert_passes(board, TP_ALLTOALL, NULL, others, H100_LINKS);
        assert_passes(board, TP_BROADCAST, NULL, 1, H100_LINKS);
    }
    assert_passes(IDEAL("preset:dgx-h100"), TP_ALLREDUCE, "halving-doubling", 2 * 7.0 / 8, H100_LINKS);
    assert_passes(IDEAL("preset:dgx-h100", .devices = "0-4"), TP_ALLREDUCE, "halving-doubling",
                  2 + 2 * 3.0 / 4, H100_LINKS);
    assert_passes(IDEAL("preset:dgx-h100", .edits = "gpu5:nvlink=6"), TP_ALLGATHER, "ring", 7.0 / 8,
                  H100_LINKS / 3);
}

static void test_meshes(void)
{
    assert_passes(IDEAL("preset:hgx4-a100"), TP_ALLREDUCE, "ring", 1.5, 12 * TEST_NVLINK);
    assert_passes(IDEAL("preset:hgx4-a100"), TP_ALLTOALL, NULL, 0.25, 4 * TEST_NVLINK);
    assert_passes(IDEAL("preset:hgx4-a100"), TP_SENDRECV, NULL, 1, 4 * TEST_NVLINK);
    assert_passes(IDEAL("preset:hgx4-a100", .devices = "0-2"), TP_ALLGATHER, "ring", 2.0 / 3,
                  8 * TEST_NVLINK);
    assert_passes(IDEAL("preset:dgx1-v100"), TP_ALLREDUCE, "ring", 1.75, 6 * TEST_NVLINK);
    assert_passes(IDEAL("preset:dgx1-p100"), TP_ALLREDUCE, "ring", 1.75, 4 * 20e9);
    assert_passes(IDEAL("preset:pcie8-bridged", .devices = "2,3"), TP_ALLREDUCE, "ring", 1, 12 * TEST_NVLINK);
    assert_passes(IDEAL("preset:pcie8-bridged", .devices = "0-3"), TP_ALLREDUCE, "ring", 1.5, 2 * TEST_PCIE4);
}

static void test_pcie(void)
{
    const char *two_switches = "<node-type p2p='yes' nvlinks='none'><cpu><pcie-switch count='2'>"
                               "<gpu model='l40s' count='4'/></pcie-switch></cpu></node-type>";

    assert_passes(IDEAL("preset:pcie4-switch"), TP_ALLREDUCE, "ring", 1.5, TEST_PCIE4);
    assert_passes(IDEAL("preset:pcie4-switch"), TP_ALLTOALL, NULL, 0.75, TEST_PCIE4);
    assert_passes(IDEAL("preset:pcie4-switch", .edits = "gpu2:pcie=gen3x4"), TP_REDUCE, NULL, 1,
                  TEST_PCIE3 / 4);

    /* A ring crosses an uplink once; everyone with everyone, 4 x 4 eighths. */
    assert_passes(IDEAL(two_switches), TP_ALLREDUCE, "ring", 1.75, TEST_PCIE4);
    assert_passes(IDEAL(two_switches), TP_ALLTOALL, NULL, 2, TEST_PCIE4);

    /* Without P2P all four hops cross the uplink, and the memory. */
    assert_passes(IDEAL("preset:pcie4-switch", {.p2p = TP_NO}), TP_ALLREDUCE, "ring", 4 * 1.5, TEST_PCIE4);
    assert_passes(IDEAL("preset:pcie4-switch", {.p2p = TP_NO}, .edits = "cpu0:memory=5GB/s"), TP_ALLREDUCE,
                  "ring", 4 * 1.5, 5e9);

    assert_passes(IDEAL("preset:pcie8-direct", .edits = "cpu0-cpu1:socket=3GB/s"), TP_ALLREDUCE, "ring", 1.75,
                  3e9);
    assert_passes(IDEAL("preset:pcie8-direct", .edits = "cpu0-cpu1:socket=3GB/s"), TP_ALLTOALL, NULL, 2, 3e9);
}

static void test_nodes(void)
{
    for (int nodes = 2; nodes <= 9; nodes++) {
        const test_setup *pod =
            IDEAL("preset:dgx-h100", {.nodes = nodes, .nic_rate = NIC / 4, .sharp = true});
        const test_setup *singles = IDEAL("preset:dgx-h100", {.nodes = nodes}, .devices = "0");
        double rails = 8 * NIC / 4;
        double others = (nodes - 1.0) / nodes;

        assert_passes(pod, TP_ALLREDUCE, "ring", 2 * (1 - 1.0 / (8 * nodes)), rails);
        assert_passes(pod, TP_ALLGATHER, "ring", 1 - 1.0 / (8 * nodes), rails);
        assert_passes(pod, TP_BROADCAST, NULL, 1, rails);
        assert_passes(pod, TP_SENDRECV, NULL, 1, NIC / 4);
        assert_passes(pod, TP_ALLTOALL, NULL, others, NIC / 4);
        assert_passes(pod, TP_ALLREDUCE, "sharp", 1, rails);
        assert_passes(singles, TP_ALLGATHER, "pat", others, NIC);
        assert_passes(singles, TP_REDUCESCATTER, "pat", others, NIC);

        /* The chains before and after take 7 of 8 rails' data over each NVLink. */
        assert_near(test_predict(pod, TP_ALLREDUCE, "hierarchical").seconds / TEST_BYTES,
                    2 * others / rails + 2 * 7.0 / 8 / H100_LINKS, 1e-9);
    }
    assert_passes(IDEAL("preset:dgx-h100", {.nodes = 16}, .devices = "0"), TP_ALLREDUCE, "halving-doubling",
                  2 * 15.0 / 16, NIC);
}

/* A node with a parent and two children in one tree is a leaf of the other: four halves. Two nodes send the
 * data only once each, which is why their bus bandwidth exceeds their NICs' rate. */
static void test_trees(void)
{
    for (const char *const *tree = (const char *const[]){"tree", "nvlstree", NULL}; *tree; tree++) {
        assert_passes(IDEAL("preset:dgx-h100", {.nodes = 2, .nic_rate = NIC / 4}), TP_ALLREDUCE, *tree, 1,
                      2 * NIC);
        assert_passes(IDEAL("preset:dgx-h100", {.nodes = 8, .nic_rate = NIC / 4}), TP_ALLREDUCE, *tree, 2,
                      2 * NIC);
        assert_passes(IDEAL("preset:dgx-h100", {.nodes = 37, .nic_rate = NIC / 4}), TP_ALLREDUCE, *tree, 2,
                      2 * NIC);
    }
    assert_passes(IDEAL("preset:dgx-h100", {.nodes = 2}), TP_ALLREDUCE, "nvlstree", 9.0 / 8, H100_LINKS);
}

static void test_broken_nics(void)
{
    double passes = 2 * 31.0 / 32;

    assert_passes(IDEAL("preset:dgx-h100", {.nodes = 4}, "node2/nic3:net=100"), TP_ALLREDUCE, "ring", passes,
                  8 * NIC / 4);
    assert_passes(IDEAL("preset:dgx-h100", {.nodes = 4}, "node2/nic3:net=off"), TP_ALLREDUCE, "ring", passes,
                  7 * NIC);
    assert_passes(IDEAL("preset:dgx-h100", {.nodes = 4}, .env = "NCCL_IB_HCA==mlx5_0,mlx5_5"), TP_ALLREDUCE,
                  "ring", passes, 2 * NIC);
}

static void test_nvlink_domains(void)
{
    double links = 18 * 50e9;

    assert_passes(IDEAL("preset:gb200-nvl72"), TP_ALLREDUCE, "ring", 2 * 71.0 / 72, links);
    assert_passes(IDEAL("preset:gb200-nvl36x2"), TP_ALLREDUCE, "nvls", 73.0 / 72, links);
    assert_passes(IDEAL("preset:gb200-nvl72", {.hosts = "tray[02,07,18]"}), TP_ALLTOALL, NULL, 11.0 / 12,
                  links);
    assert_passes(IDEAL("preset:gb200-nvl72", .env = "NCCL_MNNVL_ENABLE=0"), TP_ALLGATHER, "ring", 71.0 / 72,
                  4 * NIC);

    /* Rings are still held by NVLink over four racks, and by the NICs of a last rack with one tray. */
    assert_passes(IDEAL("preset:gb200-nvl72", {.nodes = 72}), TP_ALLGATHER, "ring", 287.0 / 288, links);
    assert_passes(IDEAL("preset:gb200-nvl72", {.nodes = 19}), TP_ALLGATHER, "ring", 75.0 / 76, 4 * NIC);
    assert_passes(IDEAL("preset:gb200-nvl72", {.nodes = 72}), TP_ALLTOALL, NULL, 0.75, NIC);
}

static int rack_crossings(const test_setup *setup)
{
    g_autoptr(test_system) system = test_system_new(setup);

    return system->job->rack_crossings;
}

static void test_racks(void)
{
    g_assert_cmpint(rack_crossings(SETUP("preset:gb200-nvl72")), ==, 0);
    g_assert_cmpint(rack_crossings(SETUP("preset:gb200-nvl36x2")), ==, 2);
    g_assert_cmpint(rack_crossings(SETUP("preset:gb200-nvl36x2", {.hosts = "rack2-tray[1-9]"})), ==, 0);
    g_assert_cmpint(rack_crossings(SETUP("preset:gb200-nvl36x2", {.nodes = 54})), ==, 3);
}

#define POD(fabric) "<nodes count='16' type='preset:dgx-h100'/><fabric nodes-per-leaf='4' " fabric "/>"

/* Of a GPU's data, 3/4 leaves its four nodes, and 1/2 its eight. */
static void test_fat_trees(void)
{
    const char *by_rail = POD("wiring='rail' oversubscription='2'");
    const char *by_rack = POD("wiring='top-of-rack' oversubscription='8'");
    double ring = 127.0 / 128;

    assert_passes(IDEAL(POD("wiring='rail'")), TP_ALLTOALL, NULL, 15.0 / 16, NIC);
    assert_passes(IDEAL(by_rail), TP_ALLTOALL, NULL, 0.75, NIC / 2);
    assert_passes(IDEAL(by_rail), TP_ALLGATHER, "ring", ring, 8 * NIC);
    assert_passes(IDEAL(by_rack), TP_ALLTOALL, NULL, 0.75, NIC / 8);
    assert_passes(IDEAL(by_rack), TP_ALLGATHER, "ring", ring, 4 * NIC);
    assert_passes(IDEAL(by_rack, .edits = "leaf2/up1:net=off"), TP_ALLGATHER, "ring", ring, 3 * NIC);
    assert_passes(IDEAL(by_rack, {.hosts = "node[0,4,1,5]"}), TP_ALLGATHER, "ring", 2 * 31.0 / 32, 4 * NIC);
    assert_passes(IDEAL(POD("wiring='rail' nodes-per-pod='8' core-oversubscription='4'")), TP_ALLTOALL, NULL,
                  0.5, NIC / 4);
    assert_passes(
        IDEAL(POD("wiring='top-of-rack' nodes-per-pod='8' oversubscription='2' core-oversubscription='4'")),
        TP_ALLTOALL, NULL, 0.5, NIC / 8);

    /* Without PXN, 7/8 of what a GPU sends to the other three nodes of its leaves changes rail as well. */
    assert_passes(IDEAL(by_rail, .env = "NCCL_PXN_DISABLE=1"), TP_ALLTOALL, NULL, 0.75 + 3.0 / 16 * 7 / 8,
                  NIC / 2);
}

static void test_edits_leave_other_links_alone(void)
{
    const char *by_rack = POD("wiring='top-of-rack' oversubscription='8'");

    assert_passes(IDEAL(by_rack, .edits = "node3/nic0:net=800"), TP_ALLTOALL, NULL, 0.75, NIC / 8);

    /* A new generation of NICs comes with its switches. */
    assert_passes(IDEAL(by_rack, .edits = "*/nic*:net=800"), TP_ALLTOALL, NULL, 0.75, 2 * NIC / 8);
}

static void test_cabled_like_a_fat_tree(void)
{
    const char *cabled =
        "<nodes count='16' type='preset:dgx-h100'/><fabric><switch name='l0' nodes='node[0-3]'/>"
        "<switch name='l1' nodes='node[4-7]'/><switch name='l2' nodes='node[8-11]'/>"
        "<switch name='l3' nodes='node[12-15]'/><switch name='s[0-1]'/>"
        "<cable between='l[0-3] s[0-1]' count='2'/></fabric>";
    const char *by_rule = POD("wiring='top-of-rack' oversubscription='8'");

    for (tp_collective collective = 0; collective < TP_COLLECTIVES; collective++)
        assert_near(test_predict(SETUP(cabled), collective, NULL).seconds,
                    test_predict(SETUP(by_rule), collective, NULL).seconds, 1e-9);
    assert_near(test_predict(SETUP(cabled), TP_ALLREDUCE, "tree").seconds,
                test_predict(SETUP(by_rule), TP_ALLREDUCE, "tree").seconds, 1e-9);
}

/* The rings between two quads fill some NVLinks too, but only the sockets' link holds them back. */
static void test_the_named_link_sets_the_pace(void)
{
    g_autoptr(GString) quads = g_string_new("GPU0 GPU1 GPU2 GPU3 GPU4 GPU5 GPU6 GPU7");

    for (int a = 0; a < 8; a++) {
        g_string_append_printf(quads, "\nGPU%d", a);
        for (int b = 0; b < 8; b++)
            g_string_append(quads, a == b ? " X" : a / 4 == b / 4 ? " NV1" : " SYS");
    }

    test_setup host = {quads->str, .system = {.gpu = "h100-sxm", .cpu = "amd"}};
    tp_prediction usual = test_predict(&host, TP_ALLREDUCE, "ring");
    g_assert_cmpstr(usual.bottleneck.address, ==, "cpu0-cpu1:socket");
    host.edits = "gpu0-gpu1:nvlink=6";
    assert_near(test_predict(&host, TP_ALLREDUCE, "ring").seconds, usual.seconds, 0.01);
    host.edits = "cpu0-cpu1:socket=900GB/s";
    g_assert_cmpfloat(test_predict(&host, TP_ALLREDUCE, "ring").seconds, <, 0.9 * usual.seconds);
}

/* Each link has the efficiency of its own generation, whatever the others' are. */
static void test_a_newer_link_slows_no_other(void)
{
    static const char *const hosts[] = {"preset:pcie8-direct", "preset:pcie8-switched",
                                        "preset:pcie8-bridged"};
    static const char *const edits[] = {"gpu1:pcie=gen5x16", "gpu*:pcie=gen5x16"};

    for (size_t host = 0; host < G_N_ELEMENTS(hosts); host++) {
        test_setup setup = {hosts[host], .system = {.pcie = "3"}};
        double usual = test_allreduce(&setup);
        for (size_t edit = 0; edit < G_N_ELEMENTS(edits); edit++) {
            setup.edits = edits[edit];
            g_assert_cmpfloat(test_allreduce(&setup), >=, usual * (1 - 1e-9));
        }
    }
    assert_near(
        test_allreduce(SETUP("preset:pcie8-direct", {.pcie = "4"}, "gpu1:pcie=gen3", .devices = "0,1")),
        test_allreduce(SETUP("preset:pcie8-direct", {.pcie = "3"}, .devices = "0,1")), 0.01);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/closed-forms/nvswitch", test_nvswitch);
    g_test_add_func("/closed-forms/meshes", test_meshes);
    g_test_add_func("/closed-forms/pcie", test_pcie);
    g_test_add_func("/closed-forms/nodes", test_nodes);
    g_test_add_func("/closed-forms/trees", test_trees);
    g_test_add_func("/closed-forms/broken-nics", test_broken_nics);
    g_test_add_func("/closed-forms/nvlink-domains", test_nvlink_domains);
    g_test_add_func("/closed-forms/racks", test_racks);
    g_test_add_func("/closed-forms/fat-trees", test_fat_trees);
    g_test_add_func("/closed-forms/edits", test_edits_leave_other_links_alone);
    g_test_add_func("/closed-forms/cabled", test_cabled_like_a_fat_tree);
    g_test_add_func("/closed-forms/named-link", test_the_named_link_sets_the_pace);
    g_test_add_func("/closed-forms/newer-link", test_a_newer_link_slows_no_other);
    return g_test_run();
}
