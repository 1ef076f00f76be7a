/* The events of `simulate --trace`. */
#include "tests/support/command.h"

/* Returns the time of the last end. */
static double assert_events_pair_up(json_t *events)
{
    g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
    double last = 0;

    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        char phase = *test_json_text(event, "ph");
        if (phase == 'M')
            continue;

        const char *id = test_json_text(event, "id2.local");
        if (phase == 'b') {
            g_assert_true(g_hash_table_insert(open, (gpointer)id, event));
            continue;
        }
        json_t *begin = g_hash_table_lookup(open, id);
        g_assert_true(phase == 'e' && g_hash_table_remove(open, id));
        g_assert_true(json_equal(test_json_at(begin, "name"), test_json_at(event, "name")));
        g_assert_cmpfloat(test_json_number(begin, "ts"), <=, test_json_number(event, "ts"));
        last = MAX(last, test_json_number(event, "ts"));
    }
    g_assert_cmpuint(g_hash_table_size(open), ==, 0);
    return last;
}

static void test_trace(void)
{
    static const char *const algorithms[] = {"ring", "nvlstree", "halving-doubling"};
    g_autofree char *flows = test_scratch_file("flows.csv", "src,dst,bytes\n0,5,8M\n3,3,1\n");
    g_autofree char *path = test_scratch_file("trace.json", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++) {
        json_auto_t *answer = test_command_json(
            "simulate preset:dgx-h100 --nodes 3 --devices 0,1 --algorithm %s --flows '%s' --trace '%s'",
            algorithms[i], flows, path);
        json_auto_t *trace = json_load_file(path, 0, NULL);

        g_assert_cmpfloat(test_json_number(answer, "flows.0.finish_us"), >,
                          test_json_number(answer, "flows.1.finish_us"));
        assert_near(assert_events_pair_up(test_json_at(trace, "traceEvents")),
                    test_json_number(answer, "time_us"), 1e-6);
    }
}

/* A cube mesh has many rings, but in each of the 14 steps a rank sends to a neighbour only once. */
static void test_a_step_is_one_span(void)
{
    g_autofree char *path = test_scratch_file("trace.json", NULL);
    g_free(test_command(0, "simulate preset:dgx1-v100 --algorithm ring --bytes 8M --trace '%s'", path));
    json_auto_t *trace = json_load_file(path, 0, NULL);
    json_t *events = test_json_at(trace, "traceEvents");
    double bytes = 0;
    int spans = 0;

    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (*test_json_text(event, "ph") == 'b' && g_str_has_prefix(test_json_text(event, "name"), "to ")) {
            bytes += test_json_number(event, "args.bytes");
            spans++;
        }
    }
    g_assert_cmpint(spans, ==, 14 * 8 * 4);
    assert_near(bytes, 14 * (8 << 20), 1e-9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/trace/trace", test_trace);
    g_test_add_func("/trace/a-step-is-one-span", test_a_step_is_one_span);
    return g_test_run();
}
