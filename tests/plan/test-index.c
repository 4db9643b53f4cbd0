/* The algebra of coordinates against plain arithmetic. */
#include "plan/index/index.h"

#define N_VARIABLES 3
#define N_POINTS (6 * 4 * 5)

static const gint64 extents[N_VARIABLES] = { 6, 4, 5 };
static const char *const names[N_VARIABLES] = { "a", "b", "c" };

typedef struct {
  const FbIndex *index;
  gint64 values[N_POINTS];
} Expression;

static gint64
coordinate (int point, int variable)
{
  g_assert (variable >= 0 && variable < N_VARIABLES);
  for (int i = 0; i < variable; i++)
    point /= (int)extents[i];
  return point % extents[variable];
}

static gint64
evaluate (const FbIndex *x, int point)
{
  gint64 sum = x->constant;

  for (int i = 0; i < x->n_terms; i++) {
    const FbVariable *v = x->terms[i].variable;

    sum += x->terms[i].factor
           * (v->name ? coordinate (point, v->name[0] - 'a')
                      : evaluate (v->dividend, point) / v->divisor);
  }
  return sum;
}

static Expression
combine (const Expression *x, const Expression *y, GRand *rand)
{
  gint64 n = g_rand_int_range (rand, 1, 13);
  int how = g_rand_int_range (rand, 0, 4);
  Expression z = { how == 0   ? fb_index_add (x->index, n, y->index)
                   : how == 1 ? fb_index_scale (x->index, n, n / 3)
                   : how == 2 ? fb_index_divide (x->index, n)
                              : fb_index_remainder (x->index, n) };

  for (int point = 0; point < N_POINTS; point++) {
    gint64 a = x->values[point];

    z.values[point] = how == 0   ? a + n * y->values[point]
                      : how == 1 ? n * a + n / 3
                      : how == 2 ? a / n
                                 : a % n;
  }
  return z;
}

static void
test_arithmetic (void)
{
  for (guint seed = 0; seed < 300; seed++) {
    g_autoptr (FbIndexPool) pool = fb_index_pool_new ();
    g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
    Expression all[16];

    for (int i = 0; i < N_VARIABLES; i++) {
      all[i].index = fb_index_variable (pool, names[i], extents[i]);
      for (int point = 0; point < N_POINTS; point++)
        all[i].values[point] = coordinate (point, i);
    }
    for (int i = N_VARIABLES; i < (int)G_N_ELEMENTS (all); i++) {
      const Expression *x = &all[g_rand_int_range (rand, MAX (i - 4, 0), i)];

      all[i] = combine (x, &all[g_rand_int_range (rand, 0, i)], rand);
      for (int point = 0; point < N_POINTS; point++) {
        g_assert_cmpint (evaluate (all[i].index, point), ==, all[i].values[point]);
        g_assert_cmpint (all[i].values[point], >=, all[i].index->low);
        g_assert_cmpint (all[i].values[point], <=, all[i].index->high);
      }
    }
  }
}

static void
test_reshape_and_back (void)
{
  g_autoptr (FbIndexPool) pool = fb_index_pool_new ();
  const FbIndex *row = fb_index_variable (pool, "row", 7),
                *column = fb_index_variable (pool, "column", 12),
                *flat = fb_index_add (column, 12, row);

  g_assert_true (fb_index_divide (flat, 12) == row);
  g_assert_true (fb_index_remainder (flat, 12) == column);
  g_assert_true (fb_index_add (fb_index_remainder (flat, 5), 5, fb_index_divide (flat, 5)) == flat);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/index/arithmetic", test_arithmetic);
  g_test_add_func ("/index/reshape-and-back", test_reshape_and_back);
  return g_test_run ();
}
