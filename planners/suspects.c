#include "planners/suspects.h"

static void clear_cause(gpointer cause)
{
    g_free(((tp_cause *)cause)->message);
}

GArray *tp_causes_new(void)
{
    GArray *causes = g_array_new(false, false, sizeof(tp_cause));

    g_array_set_clear_func(causes, clear_cause);
    return causes;
}

bool tp_describe_trial(tp_trial *trial, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    trial->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return true;
}

tp_machine *tp_first_machine(const tp_trial *trial, int *gpu)
{
    tp_gpu_address first = tp_job_gpu(trial->job, 0);

    *gpu = first.gpu;
    return tp_facts_machine_of(trial->facts, first.node);
}

tp_sighting tp_sighting_of(tp_tristate shown, tp_tristate faulty, bool asked_for)
{
    if (shown)
        return shown == faulty ? TP_SHOWN : TP_RULED_OUT;
    return asked_for ? TP_ASKED_FOR : TP_UNSEEN;
}

const tp_suspect_kind *tp_suspect_at(int index)
{
    static const tp_suspect_kind *const tables[] = {tp_network_suspects, tp_host_suspects};

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const tp_suspect_kind *kind = tables[i]; kind->id; kind++)
            if (index-- == 0)
                return kind;
    return NULL;
}

const tp_suspect_kind *tp_suspect_named(const char *id)
{
    int index = 0;

    while (!g_str_equal(tp_suspect_at(index)->id, id))
        index++;
    return tp_suspect_at(index);
}

bool tp_plant(const tp_suspect_kind *kind, double degree, const tp_job *job, const tp_evidence *evidence,
              tp_planted *planted)
{
    g_autoptr(tp_facts) facts = kind->only_retunes ? NULL : tp_facts_copy(job->cluster->facts);
    tp_trial trial = {job, evidence, facts, tp_settings_copy(job->settings), degree, NULL};
    tp_error unused;
    bool possible = kind->plant(&trial);

    *planted = (tp_planted){trial.settings, .message = trial.message};
    if (possible && kind->only_retunes) {
        tp_job retuned = tp_job_retuned(job, trial.settings);
        planted->job = g_memdup2(&retuned, sizeof retuned);
    } else if (possible) {
        planted->cluster = tp_cluster_build(g_steal_pointer(&facts), &unused);
        planted->job = planted->cluster ? tp_job_moved(job, planted->cluster, trial.settings, &unused) : NULL;
    }
    return planted->job;
}

void tp_planted_clear(tp_planted *planted)
{
    if (planted->cluster)
        tp_job_free(planted->job);
    else
        g_free(planted->job);
    tp_settings_release(planted->settings);
    tp_cluster_free(planted->cluster);
    g_free(planted->message);
}
