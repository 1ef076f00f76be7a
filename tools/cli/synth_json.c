#include "tools/cli/synth_json.h"

#include <stdlib.h>
#include <string.h>

/* About 200 MB of text. */
static const double most_edges = 1 << 24;

static json_t *rate_json(double rate)
{
    return positive_json(rate / 1e9);
}

static json_t *links_json(const tp_link_list *links)
{
    json_t *list = json_array();

    for (const tp_link_group *group = links->groups; group < links->groups + links->count; group++) {
        json_t *link = link_json(&group->link);
        json_object_set_new(link, "usable_gb_per_s", json_real(group->usable_rate / 1e9));
        json_object_set_new(link, "count", json_integer(group->count));
        json_array_append_new(list, link);
    }
    return json_pack("{s:o, s:i}", "links", list, "links_left_out", links->left_out);
}

static json_t *cut_json(const tp_job *job, const tp_cut *cut)
{
    g_autofree char *receiver = tp_job_gpu_name(job, cut->receiver);
    json_t *object = json_pack("{s:f, s:f, s:i, s:o}", "algbw", cut->rate / 1e9, "gb_per_s",
                               cut->capacity / 1e9, "senders", cut->senders, "receiver", text_json(receiver));
    json_object_update_new(object, links_json(&cut->links));
    return object;
}

json_t *synthesis_json(const tp_job *job, const tp_synthesis *synthesis)
{
    json_t *object = json_pack(
        "{s:s, s:i, s:i, s:f, s:o, s:o, s:b, s:b, s:s, s:o, s:o, s:i, s:I}", "collective",
        tp_collective_name(synthesis->collective), "gpus", tp_job_gpus(job), "nodes", tp_job_nodes(job),
        "bound", synthesis->bound / 1e9, "algbw", rate_json(synthesis->rate), "busbw",
        rate_json(tp_bus_bandwidth(synthesis->collective, tp_job_gpus(job), synthesis->rate, 1)), "optimal",
        synthesis->optimal, "cut_short", synthesis->cut_short, "proof",
        synthesis->bound_is_cut ? "cut" : "dual", "cut", cut_json(job, &synthesis->cut), "dual",
        synthesis->bound_is_cut ? json_null() : links_json(&synthesis->priced), "depth", synthesis->depth,
        "tree_count", (json_int_t)synthesis->tree_count);

    if (synthesis->collective == TP_ALLREDUCE)
        json_object_set_new(object, "allreduce",
                            json_pack("{s:o, s:o, s:o}", "halves", rate_json(synthesis->halves_rate), "trees",
                                      rate_json(synthesis->plain_rate), "in_switch",
                                      rate_json(synthesis->in_switch_rate)));
    return object;
}

bool lists_trees(const tp_synthesis *synthesis)
{
    return synthesis->rate > 0 && synthesis->edge_count <= most_edges;
}

/* Trees are written as text, one a line: as JSON values, a million edges would take seconds and 200 MB. */
typedef struct {
    GString *out;
    const tp_synthesis *synthesis;
    int ranks;
    json_t *switches;
} tree_writer;

enum { LONGEST_ROW = 40 };

/* Each of these returns the end of what it wrote. */
static char *write_digits(char *at, int number)
{
    at = number < 10 ? at : write_digits(at, number / 10);
    *at = (char)('0' + number % 10);
    return at + 1;
}

static char *write_row(char *at, const int *numbers, int count)
{
    if (at[-1] != '[')
        *at++ = ',';
    for (int i = 0; i < count; i++) {
        *at++ = i ? ',' : '[';
        at = numbers[i] < 0 ? g_stpcpy(at, "null") : write_digits(at, numbers[i]);
    }
    *at = ']';
    return at + 1;
}

static void name_switch(const tree_writer *writer, int end)
{
    char key[LONGEST_ROW] = "";

    write_digits(key, end);
    if (json_object_get(writer->switches, key))
        return;

    g_autofree char *name = tp_tree_switch_name(writer->synthesis, end);
    json_object_set_new(writer->switches, key, text_json(name));
}

static char *write_edges(char *at, const tree_writer *writer, const tp_tree *tree)
{
    for (const tp_tree_edge *edge = tree->edges; edge < tree->edges + tree->edge_count; edge++) {
        at = write_row(at, (int[]){edge->from, edge->to}, 2);
        if (edge->to >= writer->ranks)
            name_switch(writer, edge->to);
    }
    at = g_stpcpy(at, "], \"nics\": [");
    for (int i = 0; i < tree->edge_count; i++)
        if (tree->edges[i].from_nic >= 0 || tree->edges[i].to_nic >= 0)
            at = write_row(at, (int[]){i, tree->edges[i].from_nic, tree->edges[i].to_nic}, 3);
    return at;
}

static void append_tree(const tp_tree *tree, void *context)
{
    const tree_writer *writer = context;
    gsize length = writer->out->len;
    char *at = g_string_set_size(writer->out, length + (gsize)LONGEST_ROW * (2 * tree->edge_count + 4))->str +
               length;

    at = write_digits(g_stpcpy(at, at[-1] == '[' ? "\n    {\"root\": " : ",\n    {\"root\": "), tree->root);
    at = g_stpcpy(at, ", \"rate\": ");
    at += strlen(g_ascii_formatd(at, LONGEST_ROW, "%.10g", tree->rate / 1e9));
    at = write_digits(g_stpcpy(at, ", \"depth\": "), tree->depth);
    at = write_edges(g_stpcpy(at, ", \"edges\": ["), writer, tree);
    g_string_truncate(writer->out, g_stpcpy(at, "]}") - writer->out->str);
}

void append_trees(GString *out, const tp_job *job, const tp_synthesis *synthesis)
{
    g_string_truncate(out, out->len - strlen("\n}\n"));
    if (!lists_trees(synthesis)) {
        g_string_append(out, ",\n  \"trees\": null\n}\n");
        return;
    }

    json_auto_t *switches = json_object();
    g_string_append(out, ",\n  \"trees\": [");
    tp_visit_trees(synthesis, append_tree, &(tree_writer){out, synthesis, tp_job_gpus(job), switches});

    g_autofree char *names = json_dumps(switches, 0);
    g_string_append_printf(out, "\n  ],\n  \"switches\": %s\n}\n", names);
}
