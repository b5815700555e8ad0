/* Evaluates the trees of splits.py, whose `Splits` describes the arrays.
 *
 * `prepare` copies the arrays and refuses any that are not proper trees. The other functions test
 * the sizes of their arguments against that copy, so no input can make them read out of bounds or
 * loop. They release the GIL, start no thread and take no lock, which makes them safe after a fork.
 *
 * There are two ways to reach the leaves. Both add the trees up in the same order, so a row's
 * result is the same to the last bit whichever is used.
 *
 *   The walk follows many pairs of a row and a tree, one level at a time. The pairs do not depend
 *   on each other, so the processor overlaps their waits for memory.
 *
 *   The sweep suits many rows and small trees. It ranks each feature among the thresholds, as
 *   bytes. Each row holds one more byte: its slot, the branch that it is in so far. A split moves
 *   some rows of one slot to a new one, which the compiler does for 16 or 32 rows at a time.
 */

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#if defined(__GNUC__) && defined(__x86_64__)
#define MAY_HAVE_AVX2
#endif
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

enum {
    /* The low bits of `Split.input`. */
    MISSING_RIGHT = 1, BY_CATEGORY = 2, FLAG_BITS = 2,
    /* Of splits, trees or features, so that sums of a few such numbers fit 32 bits. */
    MOST_ITEMS = 1 << 29,
    /* Pairs that are walked together; fewer where that many rows would not stay in the cache. */
    WALK_PAIRS = 4096, WALK_CELLS = 1 << 16, FEWEST_WALK_ROWS = 256,
    SWEEP_ROWS = 512, FEWEST_SWEEP_ROWS = 32,
    /* Planning a sweep costs about as much as walking this many rows. */
    ROWS_WORTH_A_PLAN = 1000,
    /* What one signed byte can tell apart. */
    MOST_SLOTS = 256, CUTS_PER_COLUMN = 255, LEVELS_PER_COLUMN = 7,
    MOST_SWEPT_LEVELS = 256,
    /* Explaining recurses. */
    MOST_EXPLAINED_DEPTH = 2048
};

typedef struct {
    union { float threshold; int32_t set; } test;
    /* The feature, above the flags. */
    uint32_t input;
    /* A split, or ~ a leaf. */
    int32_t children[2];
} Split;

/* A feature as the sweep sees it. A number has two columns for each CUTS_PER_COLUMN of its cuts,
 * with missing values lowest and highest. A category has a bit for each level, and no cuts. */
typedef struct { int32_t feature, column, first_cut, cuts; } Input;

/* The rows of slot `from` whose byte in `column`, masked, is above `cut` go to slot `to`. */
typedef struct { int32_t column; int8_t mask, cut; uint8_t from, to; } Move;

typedef struct {
    Py_ssize_t input_count, column_count;
    Input *inputs;
    float *cuts;
    /* Tree t has the moves from first_moves[t], and its slots' leaves from first_slots[t]. */
    Move *moves;
    int32_t *leaves;
    Py_ssize_t *first_moves, *first_slots;
} Plan;

typedef struct {
    Py_ssize_t width, trees, split_count, leaf_count, set_count, set_bytes;
    Py_ssize_t depth, most_leaves, rows_walked;
    int32_t *roots;
    Split *splits;
    uint8_t *sets;
    Plan *plan;
} Forest;

/* The leaves' values, (leaves, width), in either precision. */
typedef struct { const void *cells; Py_ssize_t width; int is_double; } Values;

/* One call: trees first..stop on the rows of x. Tree t adds to group t % groups of the outputs. */
typedef struct {
    const Forest *forest;
    Values values;
    const float *x;
    double *out;
    Py_ssize_t rows, first, stop, groups;
} Task;

/* Zeroed, and not NULL merely because it is empty. */
static void *allocate(Py_ssize_t count, size_t size) { return calloc((size_t)count + 1, size); }

INLINE double value_at(Values values, Py_ssize_t cell) {
    if (values.is_double) return ((const double *)values.cells)[cell];
    return ((const float *)values.cells)[cell];
}

INLINE int is_in_set(const Forest *forest, const Split *split, Py_ssize_t level) {
    return forest->sets[split->test.set * forest->set_bytes + (level >> 3)] >> (level & 7) & 1;
}

/* -1 for a missing value, or a level beyond all the sets. */
INLINE Py_ssize_t level_of(const Forest *forest, float value) {
    return value >= 0 && value < (double)(8 * forest->set_bytes) ? (Py_ssize_t)value : -1;
}

INLINE int goes_right(const Forest *forest, const Split *split, const float *row) {
    float value = row[split->input >> FLAG_BITS];
    if (split->input & BY_CATEGORY) {
        Py_ssize_t level = level_of(forest, value);
        return level < 0 || !is_in_set(forest, split, level);
    }
    return (value > split->test.threshold) | ((value != value) & split->input & MISSING_RIGHT);
}

static Py_ssize_t first_tree_of(const Task *task, Py_ssize_t group) {
    return task->first + (group + task->groups - task->first % task->groups) % task->groups;
}

static void store_totals(const Task *task, const double *totals, Py_ssize_t start, Py_ssize_t rows,
                         Py_ssize_t group) {
    Py_ssize_t width = task->values.width;
    for (Py_ssize_t row = 0; row < rows; row++)
        for (Py_ssize_t i = 0; i < width; i++)
            task->out[((start + row) * task->groups + group) * width + i] = totals[row * width + i];
}

/* ---- The walk ---- */

typedef struct { int32_t node; uint16_t row, place; } Pair;

/* Takes each pair down to its leaf, and notes ~ that leaf at its place in `reached`. */
INLINE void descend(const Forest *shared, const float *x, Pair *pairs, Py_ssize_t count,
                    int32_t *reached) {
    const Forest forest = *shared;
    while (count) {
        for (Pair *pair = pairs; pair < pairs + count; pair++) {
            const Split *split = forest.splits + pair->node;
            pair->node = split->children[goes_right(&forest, split, x + pair->row * forest.width)];
        }
        /* In a loop of its own, since these stores would hold up the loads above. */
        Py_ssize_t going = 0;
        for (Py_ssize_t i = 0; i < count; i++) {
            int32_t node = reached[pairs[i].place] = pairs[i].node;
            pairs[going] = pairs[i];
            going += node >= 0;
        }
        count = going;
    }
}

INLINE void add_leaves(Values values, const int32_t *reached, Py_ssize_t rows,
                       double *__restrict totals) {
    if (values.width == 1) {
        for (Py_ssize_t row = 0; row < rows; row++) totals[row] += value_at(values, ~reached[row]);
        return;
    }
    for (Py_ssize_t row = 0; row < rows; row++, totals += values.width) {
        Py_ssize_t first = ~reached[row] * values.width;
        /* Written twice, so that each loop knows its precision and is vectorised. */
        if (values.is_double)
            for (Py_ssize_t i = 0; i < values.width; i++) totals[i] += value_at(values, first + i);
        else
            for (Py_ssize_t i = 0; i < values.width; i++) totals[i] += value_at(values, first + i);
    }
}

INLINE void walk_group(const Task *task, const float *x, Py_ssize_t rows, Py_ssize_t group,
                       Pair *pairs, int32_t *reached, double *totals) {
    for (Py_ssize_t tree = first_tree_of(task, group); tree < task->stop;) {
        Py_ssize_t places = 0, count = 0;
        for (; tree < task->stop && places + rows <= WALK_PAIRS; tree += task->groups) {
            int32_t root = task->forest->roots[tree];
            for (Py_ssize_t row = 0; row < rows; row++, places++) {
                Pair pair = {root, (uint16_t)row, (uint16_t)places};
                reached[places] = root;
                pairs[count] = pair;
                count += root >= 0;
            }
        }
        descend(task->forest, x, pairs, count, reached);
        for (Py_ssize_t place = 0; place < places; place += rows)
            add_leaves(task->values, reached + place, rows, totals);
    }
}

INLINE int walk(const Task *task) {
    Py_ssize_t width = task->forest->width;
    Py_ssize_t block = GREATER(FEWEST_WALK_ROWS, WALK_CELLS / (width + 2 * task->values.width));
    block = LESSER(LESSER(block, WALK_PAIRS), task->rows);
    Pair *pairs = malloc(WALK_PAIRS * sizeof(Pair));
    int32_t *reached = malloc(WALK_PAIRS * sizeof(int32_t));
    double *totals = allocate(block * task->values.width, sizeof(double));
    int has_memory = pairs && reached && totals;
    for (Py_ssize_t start = 0; has_memory && start < task->rows; start += block) {
        Py_ssize_t rows = LESSER(block, task->rows - start);
        for (Py_ssize_t group = 0; group < task->groups; group++) {
            memset(totals, 0, rows * task->values.width * sizeof(double));
            walk_group(task, task->x + start * width, rows, group, pairs, reached, totals);
            store_totals(task, totals, start, rows, group);
        }
    }
    free(pairs);
    free(reached);
    free(totals);
    return has_memory;
}

/* ---- The sweep ---- */

static Py_ssize_t category_columns(const Forest *forest) {
    return (8 * forest->set_bytes + LEVELS_PER_COLUMN - 1) / LEVELS_PER_COLUMN;
}

INLINE void mark_levels(const Forest *forest, const float *values, Py_ssize_t rows,
                        int8_t *columns) {
    memset(columns, 0, category_columns(forest) * SWEEP_ROWS);
    for (Py_ssize_t row = 0; row < rows; row++) {
        Py_ssize_t level = level_of(forest, values[row]);
        int8_t bit = (int8_t)(level < 0 ? 0 : 1 << level % LEVELS_PER_COLUMN);
        columns[GREATER(level, 0) / LEVELS_PER_COLUMN * SWEEP_ROWS + row] = bit;
    }
}

INLINE void rank_numbers(const float *__restrict cuts, int32_t count,
                         const float *__restrict values, Py_ssize_t rows,
                         int8_t *__restrict columns) {
    /* A binary search with no branch, for all rows in step. A missing value is above no cut. */
    int32_t ranks[SWEEP_ROWS] = {0};
    for (int32_t left = count + 1, half; (half = left / 2) > 0; left -= half)
        for (Py_ssize_t row = 0; row < rows; row++)
            ranks[row] += half & -(values[row] > cuts[ranks[row] + half - 1]);
    for (int32_t first = 0; first < count; first += CUTS_PER_COLUMN, columns += 2 * SWEEP_ROWS)
        for (Py_ssize_t row = 0; row < rows; row++) {
            int32_t rank = GREATER(ranks[row] - first, 0);
            rank = LESSER(rank, CUTS_PER_COLUMN);
            columns[row] = (int8_t)(rank + INT8_MIN);
            rank |= CUTS_PER_COLUMN & -(values[row] != values[row]);
            columns[SWEEP_ROWS + row] = (int8_t)(rank + INT8_MIN);
        }
}

INLINE void fill_columns(const Forest *forest, const float *x, Py_ssize_t rows, int8_t *columns) {
    const Plan *plan = forest->plan;
    float values[SWEEP_ROWS];
    for (const Input *input = plan->inputs; input < plan->inputs + plan->input_count; input++) {
        int8_t *own = columns + (Py_ssize_t)input->column * SWEEP_ROWS;
        for (Py_ssize_t row = 0; row < rows; row++)
            values[row] = x[row * forest->width + input->feature];
        const float *cuts = plan->cuts + input->first_cut;
        if (input->cuts) rank_numbers(cuts, input->cuts, values, rows, own);
        else mark_levels(forest, values, rows, own);
    }
}

/* Rows go in strips of a fixed length, which compilers keep in vector registers. */
enum { STRIP = 128 };

INLINE void find_slots(const Move *moves, Py_ssize_t count, const int8_t *__restrict columns,
                       uint8_t *__restrict found) {
    uint8_t slots[STRIP] = {0};
    for (Py_ssize_t i = 0; i < count; i++) {
        const Move move = moves[i];
        const int8_t *column = columns + (Py_ssize_t)move.column * SWEEP_ROWS;
        for (int row = 0; row < STRIP; row++) {
            uint8_t is_here = slots[row] == move.from ? move.from ^ move.to : 0;
            uint8_t is_above = (int8_t)(column[row] & move.mask) > move.cut ? 0xFF : 0;
            slots[row] ^= is_here & is_above;
        }
    }
    memcpy(found, slots, STRIP);
}

INLINE void sweep_tree(const Task *task, Py_ssize_t tree, const int8_t *columns, Py_ssize_t rows,
                       double *__restrict table, double *__restrict totals) {
    const Plan *plan = task->forest->plan;
    const int32_t *leaves = plan->leaves + plan->first_slots[tree];
    Py_ssize_t width = task->values.width, first = plan->first_moves[tree];
    for (Py_ssize_t slot = 0; slot < plan->first_slots[tree + 1] - plan->first_slots[tree]; slot++)
        for (Py_ssize_t i = 0; i < width; i++)
            table[slot * width + i] = value_at(task->values, leaves[slot] * width + i);

    uint8_t slots[SWEEP_ROWS];
    for (Py_ssize_t row = 0; row < rows; row += STRIP)
        find_slots(plan->moves + first, plan->first_moves[tree + 1] - first, columns + row,
                   slots + row);
    if (width == 1)
        for (Py_ssize_t row = 0; row < rows; row++) totals[row] += table[slots[row]];
    else
        for (Py_ssize_t row = 0; row < rows; row++)
            for (Py_ssize_t i = 0; i < width; i++)
                totals[row * width + i] += table[slots[row] * width + i];
}

INLINE int sweep(const Task *task) {
    const Forest *forest = task->forest;
    Py_ssize_t width = task->values.width;
    int8_t *columns = allocate(forest->plan->column_count, SWEEP_ROWS);
    double *table = allocate(width, forest->most_leaves * sizeof(double));
    double *totals = allocate(width, LESSER(task->rows, SWEEP_ROWS) * sizeof(double));
    int has_memory = columns && table && totals;
    for (Py_ssize_t start = 0; has_memory && start < task->rows; start += SWEEP_ROWS) {
        Py_ssize_t rows = LESSER(SWEEP_ROWS, task->rows - start);
        fill_columns(forest, task->x + start * forest->width, rows, columns);
        for (Py_ssize_t group = 0; group < task->groups; group++) {
            memset(totals, 0, rows * width * sizeof(double));
            for (Py_ssize_t t = first_tree_of(task, group); t < task->stop; t += task->groups)
                sweep_tree(task, t, columns, rows, table, totals);
            store_totals(task, totals, start, rows, group);
        }
    }
    free(columns);
    free(table);
    free(totals);
    return has_memory;
}

static int run_plainly(const Task *task, int sweeps) { return sweeps ? sweep(task) : walk(task); }

#ifdef MAY_HAVE_AVX2
__attribute__((target("avx2"))) static int run_with_avx2(const Task *task, int sweeps) {
    return sweeps ? sweep(task) : walk(task);
}
#endif

static int run(const Task *task, int sweeps) {
#ifdef MAY_HAVE_AVX2
    if (__builtin_cpu_supports("avx2")) return run_with_avx2(task, sweeps);
#endif
    return run_plainly(task, sweeps);
}

/* ---- Planning a sweep ---- */

typedef struct { uint32_t input; float threshold; int32_t split; } Question;

static int compare_questions(const void *first, const void *second) {
    const Question *a = first, *b = second;
    if (a->input != b->input) return a->input < b->input ? -1 : 1;
    return (a->threshold > b->threshold) - (a->threshold < b->threshold);
}

/* Lists the inputs with their distinct cuts, and gives each split's test a column and a cut. */
static void plan_columns(const Forest *forest, Plan *plan, Question *questions, Move *tests) {
    for (int32_t s = 0; s < forest->split_count; s++) {
        const Split *split = forest->splits + s;
        float threshold = split->input & BY_CATEGORY ? 0 : split->test.threshold;
        questions[s] = (Question){split->input & ~(uint32_t)MISSING_RIGHT, threshold, s};
    }
    qsort(questions, forest->split_count, sizeof(Question), compare_questions);
    Input *input = NULL;
    int32_t cuts = 0;
    for (const Question *asked = questions; asked < questions + forest->split_count; asked++) {
        int is_new = !input || asked->input != asked[-1].input;
        if (is_new) {
            input = plan->inputs + plan->input_count++;
            int32_t feature = (int32_t)(asked->input >> FLAG_BITS);
            *input = (Input){feature, (int32_t)plan->column_count, cuts, 0};
        }
        Move *test = tests + asked->split;
        test->column = input->column;
        if (asked->input & BY_CATEGORY) {
            plan->column_count += is_new * category_columns(forest);
            continue;
        }
        if (is_new || asked->threshold != asked[-1].threshold) {
            plan->cuts[cuts++] = asked->threshold;
            plan->column_count += 2 * (input->cuts++ % CUTS_PER_COLUMN == 0);
        }
        test->column += 2 * ((input->cuts - 1) / CUTS_PER_COLUMN);
        test->column += forest->splits[asked->split].input & MISSING_RIGHT;
        test->mask = -1;
        test->cut = (int8_t)((input->cuts - 1) % CUTS_PER_COLUMN + INT8_MIN);
    }
}

/* A move for each column that holds a level of the split's set. Returns the end of the moves. */
static Move *plan_set(const Forest *forest, const Split *split, Move test, Move *moves) {
    Py_ssize_t levels = 8 * forest->set_bytes;
    for (Py_ssize_t first = 0; first < levels; first += LEVELS_PER_COLUMN, test.column++) {
        test.mask = 0;
        for (int bit = 0; bit < LEVELS_PER_COLUMN && first + bit < levels; bit++)
            test.mask |= (int8_t)(is_in_set(forest, split, first + bit) << bit);
        if (test.mask) *moves++ = test;
    }
    return moves;
}

/* One child keeps its parent's slot. The other is the right one, or a category's left one. */
static void plan_moves(const Forest *forest, Plan *plan, Move *tests) {
    Move *moves = plan->moves;
    for (Py_ssize_t tree = 0; tree < forest->trees; tree++) {
        int32_t root = forest->roots[tree], *leaves = plan->leaves + plan->first_slots[tree];
        int slots = 1;
        if (root < 0) leaves[0] = ~root;
        for (int32_t s = root, end = root + (root >= 0); s < end; s++) {
            const Split *split = forest->splits + s;
            int moved_side = !(split->input & BY_CATEGORY);
            tests[s].to = (uint8_t)slots++;
            if (moved_side) *moves++ = tests[s];
            else moves = plan_set(forest, split, tests[s], moves);
            for (int side = 0; side < 2; side++) {
                uint8_t slot = side == moved_side ? tests[s].to : tests[s].from;
                int32_t child = split->children[side];
                if (child < 0) leaves[slot] = ~child;
                else tests[child].from = slot;
                end += child >= 0;
            }
        }
        plan->first_moves[tree + 1] = moves - plan->moves;
        plan->first_slots[tree + 1] = plan->first_slots[tree] + slots;
    }
}

static void free_plan(Plan *plan) {
    if (!plan) return;
    free(plan->inputs);
    free(plan->cuts);
    free(plan->moves);
    free(plan->leaves);
    free(plan->first_moves);
    free(plan->first_slots);
    free(plan);
}

/* NULL if memory is short. */
static Plan *new_plan(const Forest *forest) {
    Py_ssize_t splits = forest->split_count;
    Plan *plan = calloc(1, sizeof(Plan));
    Question *questions = allocate(splits, sizeof(Question));
    Move *tests = allocate(splits, sizeof(Move));
    Py_ssize_t most_moves = splits + forest->set_count * category_columns(forest);
    if (plan && questions && tests
        && (plan->inputs = allocate(LESSER(splits, 2 * forest->width), sizeof(Input)))
        && (plan->cuts = allocate(splits, sizeof(float)))
        && (plan->moves = allocate(most_moves, sizeof(Move)))
        && (plan->leaves = allocate(splits + forest->trees, sizeof(int32_t)))
        && (plan->first_moves = allocate(forest->trees + 1, sizeof(Py_ssize_t)))
        && (plan->first_slots = allocate(forest->trees + 1, sizeof(Py_ssize_t)))) {
        plan_columns(forest, plan, questions, tests);
        plan_moves(forest, plan, tests);
    } else {
        free_plan(plan);
        plan = NULL;
    }
    free(questions);
    free(tests);
    return plan;
}

/* Plans once the batches so far would have paid for it. The GIL keeps other threads out. */
static int should_sweep(Forest *forest, Py_ssize_t rows) {
    int fits = forest->most_leaves <= MOST_SLOTS && 8 * forest->set_bytes <= MOST_SWEPT_LEVELS
               && forest->split_count < INT32_MAX / GREATER(2, category_columns(forest));
    if (!fits || rows < FEWEST_SWEEP_ROWS) return 0;
    if (!forest->plan && (forest->rows_walked += rows) >= ROWS_WORTH_A_PLAN)
        forest->plan = new_plan(forest);
    return forest->plan != NULL;
}

/* ---- Shapley values ----
 *
 * Let a leaf's path ask about features j, let `usual` be the share of training rows that pass all
 * its tests of j, and `own` be 1 if this row does and else 0. The leaf gives feature i
 *
 *     value * (own_i - usual_i) * the integral over t in 0..1 of the product over j != i of
 *     blend_j(t),   where blend(t) = (1 - t) * usual + t * own.
 *
 * That is a polynomial, which Gauss-Legendre points integrate exactly. Each branch is credited
 * with the change that it makes to (own - usual) / blend, for all the leaves below it at once. */

typedef struct {
    const Forest *forest;
    Values values;
    const float *left_shares, *row;
    const double *points, *weights;
    Py_ssize_t point_count, column;
    /* For each feature, on the path so far. */
    double *usual, *own, *shares;
} Explanation;

INLINE double blend(double t, double usual, double own) { return (1 - t) * usual + t * own; }

/* `product` is that of the blends so far, at each point. The same after it, times the value and
 * summed over the leaves below, goes right behind it. Deeper levels use the room beyond that. */
static void credit(const Explanation *e, int32_t node, double *product) {
    Py_ssize_t count = e->point_count;
    double *sums = product + count, *next = sums + count;
    double value = node < 0 ? value_at(e->values, ~node * e->values.width + e->column) : 0;
    for (Py_ssize_t i = 0; i < count; i++) sums[i] = value * product[i];
    if (node < 0) return;

    const Split *split = e->forest->splits + node;
    uint32_t feature = split->input >> FLAG_BITS;
    double usual = e->usual[feature], own = e->own[feature], left = e->left_shares[node];
    int taken = goes_right(e->forest, split, e->row);
    for (int side = 0; side < 2; side++) {
        /* A blend must not be 0, since it divides. */
        double new_usual = GREATER(usual * (side ? 1 - left : left), 1e-100);
        double new_own = side == taken ? own : 0, gain = 0;
        for (Py_ssize_t i = 0; i < count; i++) {
            double t = e->points[i];
            next[i] = product[i] * blend(t, new_usual, new_own) / blend(t, usual, own);
        }
        e->usual[feature] = new_usual;
        e->own[feature] = new_own;
        credit(e, split->children[side], next);
        for (Py_ssize_t i = 0; i < count; i++) {
            double t = e->points[i], below = next[count + i];
            double before = (own - usual) / blend(t, usual, own);
            double after = (new_own - new_usual) / blend(t, new_usual, new_own);
            gain += e->weights[i] * below * (after - before);
            sums[i] += below;
        }
        e->shares[feature] += gain;
    }
    e->usual[feature] = usual;
    e->own[feature] = own;
}

/* The first point must be 0, where the sums are the trees' expected value. */
static int explain(const Task *task, Explanation *e) {
    Py_ssize_t width = task->forest->width, outputs = task->groups * task->values.width;
    double *products = allocate(e->point_count, 2 * (task->forest->depth + 1) * sizeof(double));
    e->usual = allocate(width, sizeof(double));
    e->own = allocate(width, sizeof(double));
    int has_memory = products && e->usual && e->own;
    if (has_memory) {
        for (Py_ssize_t i = 0; i < width; i++) e->usual[i] = e->own[i] = 1;
        for (Py_ssize_t i = 0; i < e->point_count; i++) products[i] = 1;
        for (Py_ssize_t cell = 0; cell < task->rows * outputs; cell++) {
            Py_ssize_t group = cell % outputs / task->values.width;
            e->row = task->x + cell / outputs * width;
            e->shares = task->out + cell * (width + 1);
            e->column = cell % task->values.width;
            for (Py_ssize_t t = first_tree_of(task, group); t < task->stop; t += task->groups) {
                credit(e, task->forest->roots[t], products);
                e->shares[width] += products[e->point_count];
            }
        }
    }
    free(products);
    free(e->usual);
    free(e->own);
    return has_memory;
}

/* ---- Copying and checking the arrays. These return what is wrong, or NULL. ---- */

enum { ROOTS, FEATURES, THRESHOLDS, MISSING_LEFT, CHILDREN, CATEGORY_SPLITS, SETS, ARRAYS };

static int32_t int_at(const Py_buffer *array, Py_ssize_t position) {
    return ((const int32_t *)array->buf)[position];
}

/* From a node's number to a split's, or ~ a leaf's. */
static const char *copy_node(Forest *forest, int32_t node, int32_t *copy) {
    if (node < 0) return "a tree has a branch that leads nowhere";
    Py_ssize_t leaf = node - forest->split_count;
    *copy = leaf < 0 ? node : ~(int32_t)leaf;
    forest->leaf_count = GREATER(forest->leaf_count, leaf + 1);
    return NULL;
}

static const char *copy_arrays(Forest *forest, const Py_buffer *arrays) {
    const char *fault;
    for (Py_ssize_t tree = 0; tree < forest->trees; tree++)
        if ((fault = copy_node(forest, int_at(arrays + ROOTS, tree), forest->roots + tree)))
            return fault;
    for (Py_ssize_t s = 0; s < forest->split_count; s++) {
        Split *split = forest->splits + s;
        int32_t feature = int_at(arrays + FEATURES, s);
        if (feature < 0 || feature >= forest->width) return "a tree's feature is out of range";
        split->input = (uint32_t)feature << FLAG_BITS | !((char *)arrays[MISSING_LEFT].buf)[s];
        split->test.threshold = ((const float *)arrays[THRESHOLDS].buf)[s];
        if (split->test.threshold != split->test.threshold) return "a threshold is not a number";
        for (int side = 0; side < 2; side++) {
            int32_t child = int_at(arrays + CHILDREN, 2 * s + side);
            if ((fault = copy_node(forest, child, split->children + side))) return fault;
        }
    }
    for (int32_t set = 0, last = -1; set < forest->set_count; set++) {
        int32_t s = int_at(arrays + CATEGORY_SPLITS, set);
        if (s <= last || s >= forest->split_count || !(forest->splits[s].input & MISSING_RIGHT))
            return "a set of levels has no split of its own";
        forest->splits[s].input |= BY_CATEGORY;
        forest->splits[s].test.set = set;
        last = s;
    }
    memcpy(forest->sets, arrays[SETS].buf, forest->set_count * forest->set_bytes);
    return NULL;
}

/* The trees lie end to end, and each split but a root comes after its one parent. */
static const char *check_branching(Forest *forest, int32_t *depths) {
    int32_t end = 0;
    for (Py_ssize_t tree = 0; tree < forest->trees; tree++) {
        int32_t root = forest->roots[tree];
        if (root < 0) continue;
        if (root != end++ || depths[root]) return "a tree's root is out of place";
        depths[root] = 1;
        for (int32_t s = root; s < end; s++) {
            if (!depths[s]) return "a tree has a split with no parent";
            forest->depth = GREATER(forest->depth, depths[s]);
            for (int side = 0; side < 2; side++) {
                int32_t child = forest->splits[s].children[side];
                if (child < 0) continue;
                if (child <= s || depths[child]) return "a tree has a loop, or branches that merge";
                depths[child] = depths[s] + 1;
                end++;
            }
        }
        forest->most_leaves = GREATER(forest->most_leaves, end - root + 1);
    }
    return end == forest->split_count ? NULL : "a tree has a split with no parent";
}

/* Whether a buffer is exactly `count` items of `size` bytes, without a product to overflow. */
static int holds(const Py_buffer *array, Py_ssize_t count, Py_ssize_t size) {
    return size > 0 ? array->len % size == 0 && array->len / size == count : array->len == 0;
}

static const char *measure(Forest *forest, const Py_buffer *arrays) {
    Py_ssize_t splits = forest->split_count = arrays[FEATURES].len / 4;
    forest->trees = arrays[ROOTS].len / 4;
    forest->set_count = arrays[CATEGORY_SPLITS].len / 4;
    forest->set_bytes = forest->set_count ? arrays[SETS].len / forest->set_count : 0;
    forest->most_leaves = 1;
    if (forest->width < 0 || forest->width > MOST_ITEMS || forest->set_bytes > MOST_ITEMS / 8
        || splits > MOST_ITEMS || forest->trees > MOST_ITEMS || forest->set_count > splits)
        return "trees have an impossible size";
    int fit = holds(arrays + THRESHOLDS, splits, 4) && holds(arrays + MISSING_LEFT, splits, 1)
              && holds(arrays + CHILDREN, splits, 8);
    return fit ? NULL : "the arrays of trees differ in length";
}

/* ---- The module ---- */

static const char CAPSULE[] = "surefit trees";

static void free_forest(Forest *forest) {
    free_plan(forest->plan);
    free(forest->roots);
    free(forest->splits);
    free(forest->sets);
    free(forest);
}

static void free_capsule(PyObject *capsule) { free_forest(PyCapsule_GetPointer(capsule, CAPSULE)); }

static void release(Py_buffer *arrays, int count) {
    for (int i = 0; i < count; i++) PyBuffer_Release(arrays + i);
}

static int refuse(const char *fault) {
    if (fault) PyErr_SetString(PyExc_ValueError, fault);
    return fault != NULL;
}

/* Whether it succeeded. If not, an exception is set. */
static int fill_forest(Forest *forest, const Py_buffer *arrays) {
    if (refuse(measure(forest, arrays))) return 0;
    forest->roots = allocate(forest->trees, sizeof(int32_t));
    forest->splits = allocate(forest->split_count, sizeof(Split));
    forest->sets = allocate(forest->set_count * forest->set_bytes, 1);
    int32_t *depths = allocate(forest->split_count, sizeof(int32_t));
    int is_filled = forest->roots && forest->splits && forest->sets && depths;
    if (!is_filled) PyErr_NoMemory();
    is_filled = is_filled && !refuse(copy_arrays(forest, arrays))
                && !refuse(check_branching(forest, depths));
    free(depths);
    return is_filled;
}

static PyObject *prepare(PyObject *module, PyObject *arguments) {
    Py_buffer a[ARRAYS];
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "ny*y*y*y*y*y*y*", &width, a + ROOTS, a + FEATURES,
                          a + THRESHOLDS, a + MISSING_LEFT, a + CHILDREN, a + CATEGORY_SPLITS,
                          a + SETS))
        return NULL;
    PyObject *capsule = NULL;
    Forest *forest = calloc(1, sizeof(Forest));
    if (!forest) PyErr_NoMemory();
    else {
        forest->width = width;
        if (fill_forest(forest, a)) capsule = PyCapsule_New(forest, CAPSULE, free_capsule);
        if (!capsule) free_forest(forest);
    }
    release(a, ARRAYS);
    return capsule ? Py_BuildValue("Nnn", capsule, forest->leaf_count, forest->depth) : NULL;
}

enum { X, VALUES, OUT, MATRICES, LEFT_SHARES = MATRICES, POINTS, WEIGHTS };

static int is_array(const Py_buffer *array, int axes, const char *format) {
    char order = array->format[0];
    int names_own_order = order == '=' || order == (PY_LITTLE_ENDIAN ? '<' : '>');
    return array->ndim == axes && !strcmp(array->format + names_own_order, format);
}

/* For "O&": a buffer in C order, with its shape and type. */
static int as_array(PyObject *object, void *array) {
    if (!object) PyBuffer_Release(array);
    else if (PyObject_GetBuffer(object, array, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)) return 0;
    return Py_CLEANUP_SUPPORTED;
}

static int as_forest(PyObject *object, void *forest) {
    return (*(Forest **)forest = PyCapsule_GetPointer(object, CAPSULE)) != NULL;
}

/* `out` has `axes` axes, of which the first two are rows and outputs. */
static const char *fill_task(Task *task, const Forest *forest, const Py_buffer *a, int axes) {
    int is_double = is_array(a + VALUES, 2, "d");
    if (!is_array(a + X, 2, "f") || a[X].shape[1] != forest->width)
        return "the matrix does not fit the trees";
    if (!(is_double || is_array(a + VALUES, 2, "f")) || a[VALUES].shape[0] < forest->leaf_count
        || a[VALUES].shape[1] < 1)
        return "a tree's leaf is out of range";
    if (!is_array(a + OUT, axes, "d") || a[OUT].readonly || a[OUT].shape[0] != a[X].shape[0]
        || a[OUT].shape[1] < 1 || a[OUT].shape[1] % a[VALUES].shape[1])
        return "the outputs do not fit the trees";
    if (task->first < 0 || task->first > task->stop || task->stop > forest->trees)
        return "there are no such trees";
    task->forest = forest;
    task->values = (Values){a[VALUES].buf, a[VALUES].shape[1], is_double};
    task->x = a[X].buf;
    task->out = a[OUT].buf;
    task->rows = a[X].shape[0];
    task->groups = a[OUT].shape[1] / a[VALUES].shape[1];
    return NULL;
}

static PyObject *sums(PyObject *module, PyObject *arguments) {
    Forest *forest;
    Task task;
    Py_buffer a[MATRICES];
    if (!PyArg_ParseTuple(arguments, "O&O&O&nnO&", as_forest, &forest, as_array, a + X, as_array,
                          a + VALUES, &task.first, &task.stop, as_array, a + OUT))
        return NULL;
    int is_done = 0;
    if (!refuse(fill_task(&task, forest, a, 2))) {
        int sweeps = should_sweep(forest, task.rows);
        Py_BEGIN_ALLOW_THREADS
        is_done = run(&task, sweeps);
        Py_END_ALLOW_THREADS
        if (!is_done) PyErr_NoMemory();
    }
    release(a, MATRICES);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

static const char *check_explanation(const Forest *forest, const Py_buffer *a) {
    if (forest->depth > MOST_EXPLAINED_DEPTH) return "a tree is too deep to explain";
    int fit = a[OUT].shape[2] == forest->width + 1 && holds(a + LEFT_SHARES, forest->split_count, 4)
              && a[POINTS].len >= 8 && a[POINTS].len == a[WEIGHTS].len;
    return fit ? NULL : "the arrays of an explanation differ in length";
}

static PyObject *shapley_values(PyObject *module, PyObject *arguments) {
    Forest *forest;
    Task task = {0};
    Py_buffer a[WEIGHTS + 1];
    if (!PyArg_ParseTuple(arguments, "O&O&O&ny*y*y*O&", as_forest, &forest, as_array, a + X,
                          as_array, a + VALUES, &task.stop, a + LEFT_SHARES, a + POINTS,
                          a + WEIGHTS, as_array, a + OUT))
        return NULL;
    int is_done = 0;
    if (!refuse(fill_task(&task, forest, a, 3)) && !refuse(check_explanation(forest, a))) {
        Explanation e = {.forest = forest, .values = task.values, .left_shares = a[LEFT_SHARES].buf,
                         .points = a[POINTS].buf, .weights = a[WEIGHTS].buf,
                         .point_count = a[POINTS].len / 8};
        Py_BEGIN_ALLOW_THREADS
        is_done = explain(&task, &e);
        Py_END_ALLOW_THREADS
        if (!is_done) PyErr_NoMemory();
    }
    release(a, WEIGHTS + 1);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"prepare", prepare, METH_VARARGS, NULL},
    {"sums", sums, METH_VARARGS, NULL},
    {"shapley_values", shapley_values, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "_kernel",
    .m_doc = "Evaluates trees. _kernel.pyi describes the functions.",
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModuleDef_Init(&definition); }
