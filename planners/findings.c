/* The table of checks, and what their findings mean together. */
#include "planners/findings.h"

#include "collectives/predict.h"
#include "planners/findings_inquiry.h"
#include "topo/words.h"

static const double least_joint_gain = 1.15; /* over that of the best single repair */

static const struct {
    tp_node_check check;
    const char *symptom, *cure; /* for the finding that tells of several */
} host_limits[] = {
    {tp_check_p2p, "GPUs copy through host memory", "P2P throughout"},
    {tp_check_uplinks, "GPUs share a PCIe uplink", "lanes to the CPU for each GPU"},
    {tp_check_sockets, "traffic crosses the link between the CPU sockets", "all the GPUs under one CPU"},
};

/* Cables come first: their repair starts again from the description, and so would undo any other. */
static const tp_any_check checks[] = {
    {.of_system = tp_check_cables},
    {.of_node = tp_check_nvlink_health},
    {.of_node = tp_check_mig},
    {.of_node = tp_check_nvlink_p2p},
    {.of_node = tp_check_slot_health},
    {.of_node = tp_check_slots},
    {.of_node = tp_check_acs},
    {.of_node = tp_check_copies},
    {.of_node = tp_check_nic_health},
    {.of_node = tp_check_nvlink_reach},
    {.of_node = tp_check_gpudirect},
    {.of_node = tp_check_nic_distance},
    {.of_node = tp_check_nic_count},
    {.of_node = tp_check_bonds},
    {.of_system = tp_check_settings},
    {.of_system = tp_check_rdma},
    {.of_system = tp_check_subset},
    {.of_system = tp_check_node_order},
    {.of_system = tp_check_shortcuts},
    {.of_system = tp_check_oversubscription},
    {.of_system = tp_check_ecmp},
    {.of_system = tp_check_domains},
    {.of_node = tp_check_hidden_topology},
};

const char *tp_severity_name(tp_severity severity)
{
    static const char *const names[] = {"fault", "limit", "note"};

    return names[severity];
}

double tp_peak_bandwidth(const tp_job *job, tp_collective collective)
{
    tp_plan plan;
    tp_error unused;

    if (!tp_choose_plan(job, collective, NULL, TP_PEAK_BYTES, &plan, &unused))
        return 0;
    return tp_bus_bandwidth(collective, job->ranks, TP_PEAK_BYTES, tp_time_plan(job, &plan));
}

void tp_add_finding(GArray *findings, const char *id, tp_severity severity, double gain, char *message,
                    char *fix)
{
    tp_finding finding = {.id = id, .severity = severity, .gain = gain};

    finding.message = message;
    finding.fix = fix;
    g_array_append_val(findings, finding);
}

void tp_finding_clear(tp_finding *finding)
{
    g_free(finding->message);
    g_free(finding->fix);
}

/* Limits of about the same size hide each other: lifting one only bares the next. */
static void check_host_limits_together(const tp_inquiry *state)
{
    g_auto(tp_system_case) system = tp_copy_system(state->job);
    size_t found[G_N_ELEMENTS(host_limits)];
    int count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(host_limits); i++) {
        tp_suspicion suspicion = {0};
        if (tp_run_check(state, (tp_any_check){.of_node = host_limits[i].check}, &system, &suspicion))
            found[count++] = i;
        tp_suspicion_clear(&suspicion);
    }
    if (count < 2)
        return;

    g_autoptr(GString) symptoms = g_string_new(NULL);
    g_autoptr(GString) fix = g_string_new("Use a host with ");
    for (int i = 0; i < count; i++) {
        tp_append_item(symptoms, host_limits[found[i]].symptom, i, count, ", and ");
        tp_append_item(fix, host_limits[found[i]].cure, i, count, ", and ");
    }
    g_string_append(fix, ". The gain is that of these together; one alone gains less.");

    tp_suspicion together = {.least_gain = 1};
    for (guint i = 0; i < state->findings->len; i++) {
        const tp_finding *alone = &g_array_index(state->findings, tp_finding, i);
        together.least_gain = MAX(together.least_gain, alone->collective == TP_ALLREDUCE ? alone->gain : 1);
    }
    together.least_gain *= least_joint_gain;
    tp_suspect(&together, "host-limits", TP_LIMIT, fix->str, "%s.", symptoms->str);
    tp_try_repair(state, &together, &system);
}

/* Runs every check, lists those that find a fault, and returns how many they are. */
static int investigate_all(const tp_inquiry *state, tp_any_check faults[G_N_ELEMENTS(checks)])
{
    int count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(host_limits); i++)
        tp_investigate(state, (tp_any_check){.of_node = host_limits[i].check});
    check_host_limits_together(state);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        if (tp_investigate(state, checks[i]))
            faults[count++] = checks[i];
    return count;
}

/* A limit that is gone once the faults are repaired is only their consequence. */
static void drop_consequences(const tp_inquiry *state, const tp_job *repaired)
{
    g_autofree tp_node_case *nodes = tp_list_node_cases(repaired);
    g_autoptr(GArray) lasting = g_array_new(false, false, sizeof(tp_finding));
    tp_any_check unused[G_N_ELEMENTS(checks)];

    g_array_set_clear_func(lasting, (GDestroyNotify)tp_finding_clear);
    investigate_all(&(tp_inquiry){repaired, state->training, lasting, nodes, -1, state->findings}, unused);
    for (guint i = state->findings->len; i-- > 0;) {
        tp_finding *finding = &g_array_index(state->findings, tp_finding, i);
        if (finding->severity == TP_LIMIT && !tp_has_limit(lasting, finding->id)) {
            tp_finding_clear(finding);
            g_array_remove_index(state->findings, i);
        }
    }
}

static void note_all_faults(const tp_inquiry *state, const tp_job *repaired)
{
    tp_suspicion suspicion = {.try_alltoall = true};

    tp_suspect(&suspicion, "all-faults", TP_NOTE, "Repair them all.",
               "One fault can hide another: the gain of each is that of repairing it alone, and this is the "
               "gain of repairing them all.");
    tp_conclude(state, &suspicion, repaired);
}

/* Repairs the faults in turn, each on the job that the last repair left, and judges what remains. */
static void repair_all(const tp_inquiry *state, const tp_job *job, const tp_any_check *faults, int done,
                       int count)
{
    if (done == count) {
        if (tp_has_limit(state->findings, NULL))
            drop_consequences(state, job);
        if (count > 1)
            note_all_faults(state, job);
        return;
    }

    tp_suspicion suspicion = {0};
    g_autofree tp_node_case *nodes = tp_list_node_cases(job);
    g_auto(tp_system_case) system = tp_copy_system(job);
    tp_run_check(&(tp_inquiry){.job = job, .nodes = nodes, .pace_setter = -1}, faults[done], &system,
                 &suspicion);
    tp_suspicion_clear(&suspicion);

    g_autoptr(tp_cluster) cluster = NULL;
    g_autoptr(tp_job) repaired = tp_build_repair(&system, &cluster);
    if (repaired)
        repair_all(state, repaired, faults, done + 1, count);
}

GArray *tp_node_faults(const tp_job *job)
{
    g_autofree tp_node_case *nodes = tp_list_node_cases(job);
    tp_inquiry state = {.job = job, .nodes = nodes, .pace_setter = -1};
    GArray *faults = g_array_new(false, false, sizeof(tp_suspicion));

    g_array_set_clear_func(faults, (GDestroyNotify)tp_suspicion_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(tp_facts) facts = checks[i].of_node ? tp_facts_copy(job->cluster->facts) : NULL;
        tp_suspicion suspicion = {0};
        if (facts && tp_run_check(&state, checks[i], &(tp_system_case){.facts = facts}, &suspicion) &&
            suspicion.severity == TP_FAULT)
            g_array_append_val(faults, suspicion);
        else
            tp_suspicion_clear(&suspicion);
    }
    return faults;
}

static int find_pace_setter(const tp_job *job)
{
    tp_plan plan;
    tp_error unused;

    if (!tp_choose_plan(job, TP_ALLREDUCE, NULL, TP_PEAK_BYTES, &plan, &unused))
        return -1;
    int node =
        tp_cluster_link_node(job->cluster, tp_busiest_link(tp_cost_of(job, plan.algorithm, TP_ALLREDUCE)));
    return node < 0 ? -1 : tp_cluster_machine_index(job->cluster, node);
}

static int by_rank(gconstpointer a, gconstpointer b)
{
    const tp_finding *first = a;
    const tp_finding *second = b;

    if ((first->severity == TP_NOTE) != (second->severity == TP_NOTE))
        return first->severity == TP_NOTE ? 1 : -1;
    return (first->gain < second->gain * (1 - 1e-6)) - (second->gain < first->gain * (1 - 1e-6));
}

void tp_add_findings(GArray *findings, const tp_job *job, const tp_training *training)
{
    g_autofree tp_node_case *nodes = tp_list_node_cases(job);
    tp_inquiry state = {job, training, findings, nodes, find_pace_setter(job), NULL};
    tp_any_check faults[G_N_ELEMENTS(checks)];
    int fault_count = investigate_all(&state, faults);

    if (fault_count > 1 || (fault_count && tp_has_limit(findings, NULL)))
        repair_all(&state, job, faults, 0, fault_count);
    tp_add_job_notes(findings, job, training);
    g_array_sort(findings, by_rank);
}
