/* Branch and bound over the designs. What one search learns, the next keeps. */
#pragma once

#include "planners/design_space.h"

/* Less is better in each, so speed and efficiency count negatively. */
typedef enum {
    TP_COST,
    TP_WATTS,
    TP_RACKS,
    TP_SPEED,
    TP_EFFICIENCY,
    TP_COST_OF_WORK,
    TP_MEASURES
} tp_measure;

enum { TP_MOST_EXCLUDED = 3 };

typedef struct {
    tp_measure objective;
    double limits[TP_MEASURES];
    double loss;      /* of the fastest design's speed, what is given up for a lower price */
    double tolerance; /* a design that could be better by only this share is not tried */
    bool rough;       /* a large model may keep the layout of its miniature */
    bool usual;       /* only the plainest fabrics, and InfiniBand where that is open */
    const tp_gpu_model *excluded[TP_MOST_EXCLUDED];
} tp_goal;

/* Where the layout of a large model on many GPUs comes from. */
typedef enum { TP_OWN_LAYOUT, TP_FROM_MINIATURE, TP_FROM_LIFE_SIZE } tp_screening;

typedef struct tp_count_span tp_count_span;

/* Until it is priced and predicted, its figures are the best that it could have. */
typedef struct {
    tp_choice choice;
    tp_totals totals;
    int racks;
    tp_performance pace;
    bool priced, predicted;
    tp_screening screened;
    int rail_tiers; /* of switches that it takes to join the like NICs of all nodes */
    tp_count_span *span;
} tp_candidate;

/* Some counts of one build: an octave from a power of two, or the finer steps between two of its counts. */
struct tp_count_span {
    tp_candidate stand_in; /* for all of its candidates; it has no net */
    tp_ceiling ceiling;
    int first, last, step; /* nodes */
    bool octave;
    GArray *candidates; /* tp_candidate; NULL until they are needed */
};

typedef struct {
    const tp_space *space;
    GArray *ceilings; /* tp_ceiling, by build */
    GPtrArray *spans;
    GHashTable *miniatures;
    GPtrArray *known; /* tp_candidate *: those that have been screened or predicted */
    int candidates, predictions;
    double tokens_per_unit;
    tp_error obstacle; /* why the last job that could not run could not; may be empty */
} tp_search;

/* design_measures.c */

/* Without limits. */
tp_goal tp_goal_of(tp_measure objective);

/* Whether it limits the cost, power or racks. */
bool tp_limits_parts(const tp_goal *goal);

/* A part without a price makes the cost more than any budget. */
double tp_measure_of(const tp_search *search, const tp_candidate *candidate, tp_measure measure);
bool tp_meets(const tp_search *search, const tp_candidate *candidate, const tp_goal *goal);

/* Whether it would come before the other, which may be NULL, were its objective worse by this share. Ties go
 * to the cheaper, and then to the faster. */
bool tp_comes_before(const tp_search *search, const tp_candidate *candidate, const tp_candidate *other,
                     tp_measure objective, double handicap);

/* Over which the price is written off, and the price of electricity. */
double tp_service_years(const tp_design_request *request);
double tp_usd_per_kwh(const tp_design_request *request);

/* design_candidates.c */

tp_search *tp_search_new(const tp_space *space, tp_error *error);
void tp_search_free(tp_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_search, tp_search_free)

void tp_list_candidates(tp_search *search, tp_count_span *span);

/* NULL when the choice cannot be built. */
tp_candidate *tp_find_candidate(tp_search *search, const tp_choice *choice);

/* Adds the counts between this candidate's and the next larger or smaller one, with and without bridges. */
void tp_add_finer_counts(tp_search *search, const tp_candidate *candidate, bool larger);

/* design_bounds.c */

/* Lowers the other's hopes by what is known of the first. */
void tp_tighten(const tp_search *search, const tp_candidate *known, tp_candidate *other);

/* The relative to predict before this candidate, as it bounds many; or else the candidate. */
tp_candidate *tp_most_telling(const tp_search *search, tp_candidate *candidate);

/* design_search.c */

/* NULL when no design meets the limits. */
tp_candidate *tp_search_best(tp_search *search, const tp_goal *goal);

/* The candidate of this choice, priced and predicted; NULL when there is none, or it cannot do the work. */
tp_candidate *tp_search_choice(tp_search *search, const tp_choice *choice);

/* Gives a predicted candidate the layout that `scale` finds for it, in place of a miniature's. */
void tp_search_own_layout(tp_search *search, tp_candidate *candidate);

/* Its purchases (tp_purchase). */
GArray *tp_search_purchases(const tp_search *search, tp_candidate *candidate);

/* design_miniature.c */

GHashTable *tp_miniatures_new(void);

/* What the candidate's next miniature says: a bound on its speed, and a layout. False where none is to be
 * had. */
bool tp_miniature_pace(tp_search *search, const tp_candidate *candidate, tp_performance *pace);
