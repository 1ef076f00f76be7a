/* A suspect is an experiment: plant the fault, predict again, and compare with what was measured.
 * A new one is a row of the table in suspects_host.c or suspects_network.c, and its functions. */
#pragma once

#include "collectives/job.h"
#include "planners/planners.h"

/* An empty array of tp_cause, which owns their messages. */
GArray *tp_causes_new(void);

/* One planting. It damages `facts` or `settings`, which are copies. */
typedef struct {
    const tp_job *job;
    const tp_evidence *evidence;
    tp_facts *facts;
    tp_settings *settings;
    double degree; /* one of the suspect's */
    char *message;
} tp_trial;

enum { TP_MOST_DEGREES = 7, TP_NONE_USUAL = -1 };

typedef struct {
    const char *id;
    bool (*plant)(tp_trial *trial); /* false where the fault cannot occur */
    tp_sighting (*sight)(const tp_job *job, const tp_evidence *evidence); /* NULL where no log shows it */
    double degrees[TP_MOST_DEGREES];                                      /* how bad it may be; ends with 0 */
    int usual_degrees; /* the first so many are common; 0 for all, or TP_NONE_USUAL */
    double handicap;   /* added to the misfit of a fault that is rare, or fits anything */
    double looseness;  /* its errors are divided by 1 + this, where its speed varies widely by host */
    bool only_retunes; /* see tp_job_retuned; its trials have no facts */
    const char *check;
    const char *fix;
} tp_suspect_kind;

#define TP_SPLIT_HOST_CHECK "Run with NCCL_DEBUG=INFO and grep ' via ': GPUs of one host are joined via NET."
#define TP_SPLIT_HOST_FIX                                                                                    \
    "Run all of a host's ranks in one container; or give its containers one host name (or NCCL_HOSTID), "    \
    "one "                                                                                                   \
    "/dev/shm and sight of all the GPUs. Unset NCCL_SHM_DISABLE."

/* Each ends with a NULL id. */
extern const tp_suspect_kind tp_host_suspects[], tp_network_suspects[];

/* All of them, for index 0 and up until NULL. */
const tp_suspect_kind *tp_suspect_at(int index);
const tp_suspect_kind *tp_suspect_named(const char *id);

/* Sets the trial's message, and returns true. */
bool tp_describe_trial(tp_trial *trial, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The machine and number of the job's first GPU. A fault there is planted in all the nodes of its kind. */
tp_machine *tp_first_machine(const tp_trial *trial, int *gpu);

/* `shown` is what NCCL's lines say, and `faulty` what they would say of the fault. They outrank a setting. */
tp_sighting tp_sighting_of(tp_tristate shown, tp_tristate faulty, bool asked_for);

static inline bool tp_is_networked(const tp_job *job)
{
    return job->island_count > 1;
}

/* A job with a fault planted. */
typedef struct {
    tp_settings *settings;
    tp_cluster *cluster; /* NULL where the job is only retuned */
    tp_job *job;
    char *message;
} tp_planted;

/* False where the fault cannot occur, or would stop the job. `planted` must be cleared even then. */
bool tp_plant(const tp_suspect_kind *kind, double degree, const tp_job *job, const tp_evidence *evidence,
              tp_planted *planted);
void tp_planted_clear(tp_planted *planted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tp_planted, tp_planted_clear)

/* suspects_rank.c */

/* How far outside its range a time must be before it counts: the range leaves out some healthy systems. */
#define TP_VERDICT_MARGIN 1.1

/* A prediction beside a measurement. */
typedef struct {
    double predicted; /* as in tp_cause */
    double misfit;    /* the typical |ln(measured / predicted time)| */
    double excess; /* ln of how far the time is past the slow end of the range; negative, past the fast end */
} tp_agreement;

/* From measured time over the slow end of its range, and over the fast end. */
double tp_excess(double over_slowest, double over_fastest);
tp_judgement tp_judge(double excess);

typedef struct {
    const tp_job *job;
    const tp_evidence *evidence;
    tp_sighting least_sighting; /* leave out what the log says less for */
    bool usual_only;            /* leave out the rare degrees */

    /* False when the job cannot run. */
    bool (*compare)(const tp_job *job, const void *measured, tp_agreement *match);
    const void *measured;
} tp_lineup;

/* The suspects (tp_cause) that match the measurement better than health does, each at its best degree and the
 * likeliest first. Those that do not fit are kept only if the log shows them, or if none fits. */
GArray *tp_rank_suspects(const tp_lineup *lineup);

/* Whether the log's word for it stands. */
static inline bool tp_cause_is_evident(const tp_cause *cause)
{
    return cause->sighting == TP_SHOWN ||
           (cause->sighting == TP_ASKED_FOR && (cause->fits || cause->predicted == 0));
}

/* suspects_signs.c */

/* The causes (tp_cause) that cannot be planted, the most telling first. `run` may be NULL, and `ratio` is its
 * speed over the expected. One that is TP_UNSEEN is only worth a remark. */
GArray *tp_read_signs(const tp_evidence *evidence, const tp_run *run, double ratio);
