/* NCCL's choices, against what its source gives by hand, and times that have been published. */
#include "tests/support/system.h"

static tp_prediction at_size(const test_setup *setup, tp_collective collective, double bytes)
{
    g_autoptr(test_system) system = test_system_new(setup);
    tp_prediction prediction;
    tp_error error;

    g_assert_true(tp_predict(system->job, collective, NULL, bytes, &prediction, &error));
    return prediction;
}

static int channels(const test_setup *setup)
{
    g_autoptr(test_system) system = test_system_new(setup);

    return system->job->survey.channels;
}

/* ncclTopoDupChannels halves channels of 25 GB/s and more, but not Hopper's eight of under 50. */
static void test_channels(void)
{
    g_assert_cmpint(channels(SETUP("preset:dgx-h100", {.nodes = 2}, .devices = "0")), ==, 2);
    g_assert_cmpint(channels(SETUP("preset:dgx-h100", {.nodes = 2}, .devices = "0-3")), ==, 8);
    g_assert_cmpint(channels(SETUP("preset:dgx-h100", {.nodes = 2})), ==, 8);
    g_assert_cmpint(channels(SETUP("preset:dgx-a100", {.nodes = 2}, .env = "NCCL_IB_HCA==mlx5_0")), ==, 1);
}

/* Without GPUDirect each channel has a cap, so fewer of them made faster NICs slower. */
static void test_faster_nics_take_no_channel_away(void)
{
    for (int gbps = 125; gbps <= 400; gbps += 25)
        g_assert_cmpint(channels(SETUP("preset:dgx-h100", {.nodes = 2, .nic_rate = gbps * TEST_GBPS})), ==,
                        8);
}

/* Measured AllToAll times hardly fall where LL gives way to Simple (Polaris, on 2 to 540 nodes). */
static void test_alltoall_has_a_thread_for_each_gpu(void)
{
    g_autoptr(test_system) system =
        test_system_new(SETUP("preset:pcie8-switched", {.nodes = 4, .nic_rate = 100 * TEST_GBPS}));
    tp_prediction small;
    tp_prediction twice;
    tp_error error;

    g_assert_true(tp_predict(system->job, TP_ALLTOALL, NULL, 32 << 14, &small, &error));
    g_assert_true(tp_predict(system->job, TP_ALLTOALL, NULL, 32 << 15, &twice, &error));
    g_assert_cmpstr(small.protocol, ==, "LL");
    g_assert_cmpstr(twice.protocol, ==, "Simple");
    g_assert_cmpfloat(small.seconds, <, 1.1 * twice.seconds);
}

/* So one 400 Gb/s NIC gets a tree between two nodes, whose busbw is above its 50 GB/s. A third node ends
 * that. */
static void test_two_node_tree(void)
{
    tp_prediction two = test_predict(SETUP("preset:dgx-h100", {.nodes = 2}, .env = "NCCL_IB_HCA==mlx5_0"),
                                     TP_ALLREDUCE, NULL);

    g_assert_cmpstr(two.algorithm, ==, "tree");
    g_assert_cmpfloat(two.bus_bandwidth, >, 1.5 * 400 * TEST_GBPS);
    g_assert_cmpfloat(test_allreduce(SETUP("preset:dgx-h100", {.nodes = 3}, .env = "NCCL_IB_HCA==mlx5_0")),
                      <=, 400 * TEST_GBPS);
}

/* Two A100s: LL takes 7.8 us + size / 87.7 GB/s, or / 60 before 2.21; Simple, 15.2 us + size / 240. */
static void test_ll_by_release(void)
{
    double between = 800e3;

    g_assert_cmpstr(at_size(SETUP("preset:dgx-a100", .devices = "0,1"), TP_ALLREDUCE, between).protocol, ==,
                    "LL");
    g_assert_cmpstr(
        at_size(SETUP("preset:dgx-a100", .devices = "0,1", .nccl_version = "2.20"), TP_ALLREDUCE, between)
            .protocol,
        ==, "Simple");
}

static void test_nvls_limits(void)
{
    g_assert_cmpstr(at_size(SETUP("preset:gb200-nvl72"), TP_ALLREDUCE, 1024).algorithm, ==, "nvls");
    g_assert_cmpstr(at_size(SETUP("preset:gb200-nvl72"), TP_ALLGATHER, 1024).algorithm, ==, "ring");
    g_assert_cmpstr(at_size(SETUP("preset:dgx-h100", {.nodes = 4}, .devices = "0,1", .nccl_version = "2.27",
                                  .env = "NCCL_ALGO=NVLSTree,Ring"),
                            TP_ALLREDUCE, 1 << 26)
                        .algorithm,
                    ==, "ring");
}

/* AWS's p5 logs give 483 GB/s on one node and 481 to 487 on two. */
static void test_published_nvls(void)
{
    assert_near(test_allreduce(SETUP("preset:dgx-h100")), 483e9, 0.05);
    assert_near(test_allreduce(SETUP("preset:dgx-h100", {.nodes = 2})), 484e9, 0.05);
}

static void test_one_rack_beats_several(void)
{
    double one = test_allreduce(SETUP("preset:gb200-nvl72"));

    g_assert_cmpfloat(test_allreduce(SETUP("preset:gb200-nvl72", {.nodes = 36}, .devices = "0,1")), <, one);
    g_assert_cmpfloat(test_allreduce(SETUP("preset:gb200-nvl72", {.nodes = 72}, .devices = "0")), <, one);
}

/* Inspur's log of eight H800s stays at 26 us up to 64 KiB. */
static void test_broadcast_floor(void)
{
    assert_near(at_size(SETUP("preset:dgx-h100"), TP_BROADCAST, 8).seconds, 26e-6, 0.2);
    assert_near(at_size(SETUP("preset:dgx-h100"), TP_BROADCAST, 8).seconds,
                at_size(SETUP("preset:dgx-h100"), TP_BROADCAST, 4096).seconds, 1e-9);
}

/* Lambda's four RTX 2080 Ti on one switch lose 325 ms exchanging VGG-16's 553 MB, which is 2.55 GB/s. */
static void test_staging_on_pcie3(void)
{
    assert_near(test_allreduce(SETUP("preset:pcie4-switch", {.gpu = "rtx2080ti", .pcie = "3"})), 2.55e9, 0.1);
}

#define NODES(name, type) "<nodes names='" name "' type='" type "'/>"
#define FEW_NICS                                                                                             \
    "<node-type name='few'><cpu><pcie-switch><gpu model='h100-sxm' count='8'/><nic speed='400Gb/s' "         \
    "count='2'/></pcie-switch></cpu><nvswitch links='18'/></node-type>"

static void assert_same_times(const char *cluster, const char *reversed)
{
    for (tp_collective collective = TP_ALLREDUCE; collective <= TP_REDUCESCATTER; collective++)
        for (gint64 bytes = 1024; bytes <= 1 << 30; bytes *= 32)
            assert_near(at_size(SETUP(cluster), collective, (double)bytes).seconds,
                        at_size(SETUP(reversed), collective, (double)bytes).seconds, 1e-9);
}

/* NCCL takes the least of what all the ranks report, so two unlike nodes may come in either order. */
static void test_node_order(void)
{
    assert_same_times(FEW_NICS NODES("a", "few") NODES("b", "preset:dgx-h100"),
                      FEW_NICS NODES("a", "preset:dgx-h100") NODES("b", "few"));
    assert_same_times(NODES("a", "preset:dgx-a100") NODES("b", "preset:dgx-h100"),
                      NODES("a", "preset:dgx-h100") NODES("b", "preset:dgx-a100"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/choices/channels", test_channels);
    g_test_add_func("/choices/two-node-tree", test_two_node_tree);
    g_test_add_func("/choices/ll-by-release", test_ll_by_release);
    g_test_add_func("/choices/nvls-limits", test_nvls_limits);
    g_test_add_func("/choices/published-nvls", test_published_nvls);
    g_test_add_func("/choices/one-rack-beats-several", test_one_rack_beats_several);
    g_test_add_func("/choices/broadcast-floor", test_broadcast_floor);
    g_test_add_func("/choices/staging-on-pcie3", test_staging_on_pcie3);
    g_test_add_func("/choices/node-order", test_node_order);
    g_test_add_func("/choices/faster-nics", test_faster_nics_take_no_channel_away);
    g_test_add_func("/choices/alltoall-threads", test_alltoall_has_a_thread_for_each_gpu);
    return g_test_run();
}
