#include "planners/llm_report.h"

#include "planners/findings.h"
#include "planners/llm_advice.h"
#include "planners/llm_search.h"

#include <math.h>

enum { TRAINING_LAYOUTS = 6 };

tp_scaling_row tp_llm_row(const tp_llm_estimate *estimate)
{
    const tp_llm_layout *layout = &estimate->layout;
    int gpus = layout->tp * layout->cp * layout->dp * layout->pp;
    double talking = 0;

    for (int part = TP_TIME_TENSOR; part < TP_LLM_TIMES; part++)
        talking += estimate->seconds[part];
    return (tp_scaling_row){gpus, estimate->step_seconds, gpus * estimate->efficiency, estimate->efficiency,
                            talking / estimate->step_seconds};
}

/* Fewer replicas, each with the same work. */
static void add_smaller_row(GArray *rows, const tp_llm_run *run, const tp_job *job,
                            const tp_llm_estimate *whole, int replicas)
{
    tp_llm_run smaller = *run;
    tp_llm_layout layout = whole->layout;
    double batch = ceil((double)whole->batch / layout.dp) * replicas;
    tp_error unused;

    layout.dp = replicas;
    smaller.gpus = layout.tp * layout.cp * layout.pp * replicas;
    smaller.global_batch = smaller.requests = (int)fmin(batch, G_MAXINT);
    if (tp_layout_obstacle(&smaller, &layout) || !tp_estimate_layout(&smaller, NULL, &layout).fits)
        return;

    g_autoptr(tp_job) prefix = tp_job_prefix(job, smaller.gpus, &unused);
    g_autoptr(tp_groups) groups = prefix ? tp_groups_new(prefix) : NULL;
    tp_llm_estimate estimate = tp_estimate_layout(&smaller, groups, &layout);
    if (prefix && isfinite(estimate.step_seconds))
        g_array_append_vals(rows, (tp_scaling_row[]){tp_llm_row(&estimate)}, 1);
}

static void list_rows(tp_scaling *scaling, const tp_llm_run *run, const tp_job *job)
{
    const tp_llm_estimate *whole = scaling->llm->layouts;
    GArray *rows = g_array_new(false, false, sizeof(tp_scaling_row));

    for (int replicas = 1; replicas < whole->layout.dp; replicas *= 2)
        add_smaller_row(rows, run, job, whole, replicas);
    g_array_append_vals(rows, (tp_scaling_row[]){tp_llm_row(whole)}, 1);
    scaling->row_count = (int)rows->len;
    scaling->rows = (tp_scaling_row *)g_array_free(rows, false);
}

static void list_groups(tp_llm_report *report, const tp_llm_run *run, tp_groups *groups)
{
    static const tp_collective collectives[TP_LLM_TIMES] = {
        [TP_TIME_CONTEXT] = TP_SENDRECV, [TP_TIME_EXPERT] = TP_ALLTOALL, [TP_TIME_PIPELINE] = TP_SENDRECV};

    for (tp_llm_time kind = TP_TIME_TENSOR; kind < TP_LLM_TIMES; kind++) {
        tp_grouping grouping = tp_grouping_of(run, &report->layouts->layout, kind);
        if (grouping.size == 1 || (report->serving && report->layouts->seconds[kind] == 0))
            continue;
        tp_llm_group *group = &report->groups[report->group_count++];
        group->kind = kind;
        tp_describe_groups(groups, grouping, collectives[kind], group);
    }
}

/* It is one of the ranked layouts, or else takes the last one's place. */
static void find_quickest(tp_llm_report *report, const tp_llm_run *run, tp_groups *groups)
{
    tp_llm_run lone = *run;
    tp_llm_estimate found;
    tp_error unused;

    for (int i = 1; i < report->layout_count; i++)
        if (tp_lone_seconds(run, &report->layouts[i]) < tp_lone_seconds(run, &report->quickest))
            report->quickest = report->layouts[i];

    lone.requests = 1;
    if (report->layout_count == TP_LLM_LAYOUTS &&
        tp_find_layouts(&lone, groups, run->generate / tp_lone_seconds(run, &report->quickest), &found, 1,
                        &unused) &&
        found.tokens_per_second > 0)
        report->layouts[TP_LLM_LAYOUTS - 1] = report->quickest =
            tp_estimate_layout(run, groups, &found.layout);
}

static bool list_layouts(tp_llm_report *report, const tp_llm_run *run, tp_groups *groups, tp_error *error)
{
    report->layout_count = tp_find_layouts(run, groups, 0, report->layouts,
                                           run->serving ? TP_LLM_LAYOUTS : TRAINING_LAYOUTS, error);
    report->quickest = report->layouts[0];
    if (run->serving)
        find_quickest(report, run, groups);
    return report->layout_count > 0;
}

void tp_llm_report_free(tp_llm_report *report)
{
    for (int i = 0; report && i < report->finding_count; i++)
        tp_finding_clear(&report->findings[i]);
    g_free(report ? report->findings : NULL);
    g_free(report);
}

tp_scaling *tp_llm_scaling(const tp_job *job, const tp_workload *workload, tp_error *error)
{
    g_autoptr(tp_groups) groups = tp_groups_new(job);
    tp_llm_run run;
    if (!tp_llm_run_init(&run, job, workload, error))
        return NULL;

    tp_llm_report report = {
        .serving = run.serving,
        .searched = run.searched,
        .parameters = tp_llm_parameters(&run.model),
        .active_parameters = tp_llm_active_parameters(&run.model),
        .sequence = run.sequence,
    };
    if (!list_layouts(&report, &run, groups, error))
        return NULL;
    list_groups(&report, &run, groups);
    tp_list_llm_findings(&report, &run, job, workload, groups);

    tp_scaling *scaling = g_new(tp_scaling, 1);
    *scaling = (tp_scaling){
        .model = run.model.slug,
        .name = run.model.title,
        .title = tp_llm_title(&run, report.layouts),
        .gradient_size = run.serving ? 0 : report.parameters * run.gradient_width,
        .fits_in_memory = report.layouts->fits,
        .assumptions = tp_llm_assumptions(&run, workload, groups, report.layouts),
        .llm = g_memdup2(&report, sizeof report),
    };
    list_rows(scaling, &run, job);
    return scaling;
}
