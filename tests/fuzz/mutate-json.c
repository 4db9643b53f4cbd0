/* Flipping bytes mostly breaks the syntax, and never reaches what reads the values. So two
 * mutations in three swap one string or number for another, and leave the JSON sound. */
#include "fuzz.h"
#include "ops/op.h"

#include <string.h>

typedef struct {
  gsize start, length;
} Span;

static GArray *
find_scalars (const guint8 *data, gsize size)
{
  GArray *spans = g_array_new (FALSE, FALSE, sizeof (Span));

  for (gsize at = 0, end; at < size; at = end) {
    end = at + 1;
    if (data[at] == '"') {
      while (end < size && data[end++] != '"')
        continue;
    } else if (g_ascii_isalnum (data[at]) || data[at] == '-') {
      while (end < size && (g_ascii_isalnum (data[end]) || data[end] == '.' || data[end] == '-'))
        end++;
    } else {
      continue;
    }
    g_array_append_vals (spans, &(Span){ at, end - at }, 1);
  }
  return spans;
}

static char *
invent (GRand *rand)
{
  static const char *const awkward[] = {
    "0",
    "-1",
    "1",
    "2",
    "3",
    "7",
    "0.5",
    "1e300",
    "2147483648",
    "1099511627776",
    "9223372036854775807",
    "-9223372036854775808",
    "null",
    "true",
    "[]",
    "{}",
    "[1]",
    "[[0, 1]]",
    "[1, 1, 1, 1, 1, 1, 1, 2]",
    "\"\"",
    "\"nan\"",
    "\"-inf\"",
    "\"1/3\"",
    "\"1/1099511627775\"",
  };
  int n_ops = 1;

  while (fb_ops[n_ops])
    n_ops++;
  const FbOp *op = fb_ops[g_rand_int_range (rand, 0, n_ops)];
  const FbAttr *attr = op->attrs;
  while (attr->name && attr[1].name && g_rand_int_range (rand, 0, 3))
    attr++;

  switch (g_rand_int_range (rand, 0, 8)) {
  case 0:
    return g_strdup_printf ("\"%s\"", op->name);
  case 1:
    return g_strdup_printf ("\"%s\"", attr->name ? attr->name : "bypass");
  case 2:
    return g_strdup_printf ("\"%s\"", fb_dtype_name (g_rand_int_range (rand, 0, FB_N_DTYPES)));
  default:
    return g_strdup (awkward[g_rand_int_range (rand, 0, G_N_ELEMENTS (awkward))]);
  }
}

size_t
LLVMFuzzerCustomMutator (guint8 *data, size_t size, size_t max_size, unsigned seed)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autoptr (GArray) spans = find_scalars (data, size);

  if (spans->len == 0 || g_rand_int_range (rand, 0, 3) == 0)
    return LLVMFuzzerMutate (data, size, max_size);

  Span old = g_array_index (spans, Span, g_rand_int_range (rand, 0, (int)spans->len));
  Span other = g_array_index (spans, Span, g_rand_int_range (rand, 0, (int)spans->len));
  g_autofree char *text = g_rand_int_range (rand, 0, 3)
                            ? invent (rand)
                            : g_strndup ((char *)data + other.start, other.length);
  gsize length = strlen (text);

  if (size - old.length + length > max_size)
    return LLVMFuzzerMutate (data, size, max_size);
  memmove (data + old.start + length, data + old.start + old.length, size - old.start - old.length);
  memcpy (data + old.start, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
  return size - old.length + length;
}
