/* How editing and `fuseboard check` scale with the number of nodes. Prints a Markdown table. Times
 * are CPU time, which a busy machine disturbs least. */
#include "graph/block.h"
#include "graph/edit.h"
#include "graph/override.h"
#include "support.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define N_EDITED_NODES 5000
#define N_EDITS 101
#define N_CHECKS 7

/* One residual network of @n_nodes, so that its first node's shape reaches nearly all the others.
 * Its layers are alike, as a model's are. */
static char *
make_graph (int n_nodes)
{
  GString *out = g_string_new (
    "{'fuseboard': 1, 'dims': {'M': 512, 'K': 1024}, 'nodes': [\n"
    "{'id': 'y0', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['M', 'K']}},\n");
  int n_layers = n_nodes / 5 - 1;

  for (int i = 1; i <= n_layers; i++)
    g_string_append_printf (
      out,
      "{'id': 'w%d', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['K', 'K']}, "
      "'position': [%d, 200]},\n"
      "{'id': 'mm%d', 'op': 'matmul', 'inputs': {'a': 'y%d', 'b': 'w%d'}, 'position': [%d, 0]},\n"
      "{'id': 'g%d', 'op': 'gelu', 'inputs': {'x': 'mm%d'}, 'position': [%d, 0]},\n"
      "{'id': 's%d', 'op': 'add', 'inputs': {'a': 'g%d', 'b': 'y%d'}, 'position': [%d, 0]},\n"
      "{'id': 'y%d', 'op': 'softmax', 'inputs': {'x': 's%d'}, 'attrs': {'axis': -1}, "
      "'position': [%d, 0]},\n",
      i, i * 800, i, i - 1, i, i * 800 + 100, i, i, i * 800 + 300, i, i, i - 1, i * 800 + 500, i, i,
      i * 800 + 700);
  for (int i = 1; i <= 4; i++)
    g_string_append_printf (out, "{'id': 'out%d', 'op': 'output', 'inputs': {'x': 'y%d'}}%s\n", i,
                            n_layers, i < 4 ? "," : "]}");
  return g_strdelimit (g_string_free (out, FALSE), "'", '"');
}

/* The worst case for inference: a chain of slices in which no two nodes have the same operand. */
static char *
make_unlike_graph (int n_nodes)
{
  GString *out = g_string_new ("{'fuseboard': 1, 'dims': {'M': 512}, 'nodes': [\n"
                               "{'id': 'y0', 'op': 'input', 'attrs': {'shape': ['M', 100000]}}");

  for (int i = 1; i < n_nodes; i++)
    g_string_append_printf (out, ",\n{'id': 'y%d', 'inputs': {'x': 'y%d'}, %s}", i, i - 1,
                            i % 2 ? "'op': 'slice', 'attrs': {'slices': [null, [1, null]]}"
                                  : "'op': 'gelu'");
  return g_strdelimit (g_string_free (g_string_append (out, "]}"), FALSE), "'", '"');
}

static int
compare_doubles (const void *a, const void *b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double
median (double *values, int count)
{
  qsort (values, count, sizeof *values, compare_doubles);
  return values[count / 2];
}

static double
cpu_ms (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void
set_dim (FbGraph *graph, int round)
{
  fb_graph_set_dim (graph, "M", fb_json_int (round + 1), NULL);
}

static void
undo_or_redo (FbGraph *graph, int round)
{
  g_assert_true (round % 2 ? fb_graph_redo (graph) : fb_graph_undo (graph));
}

static void
cut_or_mend (FbGraph *graph, int round)
{
  FbNode *to = fb_graph_find (graph, "g1");

  if (round % 2)
    fb_graph_disconnect (graph, to, "x");
  else
    g_assert_true (fb_graph_connect (graph, fb_graph_find (graph, "mm1"), 0, to, "x", NULL));
}

static void
set_attr (FbGraph *graph, int round)
{
  fb_graph_set_attr (graph, fb_graph_find (graph, "y500"), "axis", fb_json_int (round % 2));
}

static void
insert_node (FbGraph *graph, int round)
{
  fb_graph_begin (graph, "Insert", NULL);
  g_assert_true (fb_graph_splice (graph, fb_graph_add (graph, "relu", NULL, NULL),
                                  fb_graph_find (graph, "g500"), "x", NULL));
  fb_graph_end (graph);
}

static void
move_node (FbGraph *graph, int round)
{
  fb_graph_move (graph, fb_graph_find (graph, "g500"), round, 0);
}

static void
time_edit (FbGraph *graph, void (*edit) (FbGraph *graph, int round), const char *name)
{
  double times[N_EDITS], middle;

  for (int round = 0; round < N_EDITS; round++) {
    double start = cpu_ms ();

    edit (graph, round);
    times[round] = cpu_ms () - start;
  }
  g_assert_false (fb_graph_has_errors (graph));
  middle = median (times, N_EDITS);
  printf ("| %s | %.2f | %.2f |\n", name, middle, times[N_EDITS - 1]);
}

static void
time_edits (void)
{
  g_autofree char *text = make_graph (N_EDITED_NODES), *other = make_unlike_graph (N_EDITED_NODES);
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);
  g_autoptr (FbGraph) unlike = fb_graph_parse (other, -1, NULL, NULL);

  printf ("| edit at %u nodes | median ms | slowest ms |\n|---|---|---|\n",
          fb_graph_get_nodes (graph)->len);
  time_edit (graph, set_dim, "change a dimension that nearly every shape has");
  time_edit (graph, undo_or_redo, "undo or redo that");
  time_edit (unlike, set_dim, "change such a dimension where no two nodes are alike");
  time_edit (graph, cut_or_mend, "cut or mend the first wire");
  time_edit (graph, set_attr, "set an attribute");
  time_edit (graph, insert_node, "insert a node in a wire");
  time_edit (graph, move_node, "move a node");
}

/* In the definition that every weight lies in, so that all the others are inferred again. */
static void
set_inner_attr (FbGraph *graph, int round)
{
  FbGraph *linear = fb_graph_find_block (graph, "linear");

  fb_graph_set_attr (linear, fb_graph_find (linear, "weight"), "layout",
                     fb_json_string (round % 2 ? "row_major" : "col_major"));
}

static void
insert_inner_node (FbGraph *graph, int round)
{
  FbGraph *mlp = fb_graph_find_block (graph, "gated_mlp");

  if (round % 2) {
    fb_graph_undo (graph);
    return;
  }
  fb_graph_begin (mlp, "Insert", NULL);
  g_assert_true (fb_graph_splice (mlp, fb_graph_add (mlp, "relu", NULL, NULL),
                                  fb_graph_find (mlp, "act"), "x", NULL));
  fb_graph_end (mlp);
}

static void
set_length (FbGraph *graph, int round)
{
  fb_graph_set_dim (graph, "S", fb_json_int (round + 1), NULL);
}

typedef struct {
  GString *header;
  gint64 size;
} Checkpoint;

static void
add_weight (const FbPlace *place, gpointer data)
{
  Checkpoint *checkpoint = data;
  const FbType *type = fb_place_get_type (place, 0);
  g_autofree char *name = fb_path_flatten (place->path), *shape = fb_type_format_shape (type);

  if (!g_str_has_suffix (name, "weight"))
    return;
  g_string_append_printf (checkpoint->header,
                          "%c\"%s\": {\"dtype\": \"BF16\", \"shape\": %s, \"data_offsets\": "
                          "[%" G_GINT64_FORMAT ", %" G_GINT64_FORMAT "]}",
                          checkpoint->size ? ',' : '{', name, shape, checkpoint->size,
                          checkpoint->size + fb_type_span (type));
  checkpoint->size += fb_type_span (type);
}

/* A sparse .safetensors file, in which each pass finds its own weights. */
static char *
write_checkpoint (FbGraph *graph)
{
  g_autoptr (GString) header = g_string_new (NULL);
  Checkpoint checkpoint = { header };
  char *path;
  int file = g_file_open_tmp ("XXXXXX.safetensors", &path, NULL);
  guint64 length;

  fb_graph_walk (graph, add_weight, &checkpoint);
  length = g_string_append_c (header, '}')->len;
  g_string_prepend_len (header, (const char *)&length, sizeof length);
  g_assert_true (write (file, header->str, header->len) == (gssize)header->len
                 && ftruncate (file, (gint64)header->len + checkpoint.size) == 0);
  close (file);
  return path;
}

static void
time_block_edits (void)
{
  g_autofree char *path = fb_test_source ("data/examples/15-llama.fuse.json");
  g_autoptr (FbGraph) graph = fb_graph_load (path, NULL);
  g_autofree char *checkpoint = NULL;

  fb_graph_set_dim (graph, "L", fb_json_int (32), NULL);
  checkpoint = write_checkpoint (graph);
  printf ("\n| edit in a Llama of 32 layers | median ms | slowest ms |\n|---|---|---|\n");
  time_edit (graph, set_inner_attr, "set an attribute in the innermost block");
  time_edit (graph, insert_inner_node, "insert a node in a block, or undo that");
  time_edit (graph, set_length, "change a dimension");
  g_assert_true (fb_graph_override_inputs (graph, (const char *[]){ checkpoint, NULL }, NULL));
  time_edit (graph, set_inner_attr, "with a checkpoint: set that attribute");
  time_edit (graph, insert_inner_node, "with a checkpoint: insert that node");
  time_edit (graph, set_length, "with a checkpoint: change a dimension");
  g_unlink (checkpoint);
}

static struct rusage
run_check (char *path, char *flag)
{
  g_autofree char *program = fb_test_built ("app/fuseboard");
  struct rusage usage;
  GPid child;
  int status;

  g_assert_true (g_spawn_async (NULL, (char *[]){ program, "check", path, flag, NULL }, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                                &child, NULL));
  g_assert_true (wait4 (child, &status, 0, &usage) == child && status == 0);
  return usage;
}

static void
time_check (int n_nodes, char *flag)
{
  g_autofree char *text = make_graph (n_nodes), *path = NULL;
  double times[N_CHECKS];
  struct rusage usage;

  close (g_file_open_tmp ("XXXXXX.fuse.json", &path, NULL));
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
  for (int round = 0; round < N_CHECKS; round++) {
    usage = run_check (path, flag);
    times[round] = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3
                   + (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
  }
  g_unlink (path);
  printf ("| `check%s` | %d | %.0f | %.0f |\n", flag ? " --json" : "", n_nodes,
          median (times, N_CHECKS), (double)usage.ru_maxrss * 1024 / 1e6);
}

int
main (void)
{
  /* First, since a child's peak memory starts from that of its parent. */
  printf ("| command | nodes | median ms | peak MB |\n|---|---|---|---|\n");
  for (int n_nodes = 5000; n_nodes <= 50000; n_nodes *= 10) {
    time_check (n_nodes, NULL);
    time_check (n_nodes, "--json");
  }
  printf ("\n");
  time_edits ();
  time_block_edits ();
  return 0;
}
