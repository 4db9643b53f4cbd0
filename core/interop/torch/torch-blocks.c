/* The program is flat, so each pass is written anew, and passes that read the same share their
 * function. Weights come from one dictionary, by their flat names. */
#include "interop/torch/torch-blocks.h"

#include "graph/block.h"

#include <string.h>

/* A function named after a block must not hide one of these. */
#define MODULE_NAMES                                                                               \
  "INNER run make_inputs abs all any bool dict enumerate float int isinstance len list max min "   \
  "print range reversed round slice sorted sum tuple zip"
#define LOCAL_NAMES "INNER inner weights prefix i dict range zip"

typedef struct {
  const FbExporter *exporter;
  GString *out;
  FbNames *names;        /* of the module */
  GHashTable *stems;     /* from each definition to the name of its first function */
  GHashTable *counts;    /* from each definition to the number of its functions */
  GHashTable *functions; /* from the stem and the text of each function to its name */
  GHashTable *reaches;
  /* A backward pass reads from the middle of each block, so functions would only obscure it. */
  gboolean is_flat;
} Module;

static void
call_free (FbTorchCall *call)
{
  g_free (call->prefix);
  g_ptr_array_unref (call->arguments);
  g_ptr_array_unref (call->results);
  g_ptr_array_unref (call->names);
  g_free (call);
}

static void
claim_all (FbNames *names, const char *list)
{
  g_auto (GStrv) words = g_strsplit (list, " ", -1);

  for (char **word = words; *word; word++)
    fb_names_claim (names, *word);
}

static const char *
stem_of (Module *self, FbGraph *block)
{
  if (!g_hash_table_contains (self->stems, block))
    g_hash_table_insert (self->stems, block,
                         (char *)fb_names_claim (self->names, fb_block_get_name (block)));
  return g_hash_table_lookup (self->stems, block);
}

/* Puts those of @values that @ports carry first, in their order, and lists the ports' names. */
static GPtrArray *
sort_by_ports (const Module *self, const FbTorchCall *call, const FbPort *ports, GPtrArray *values)
{
  GPtrArray *names = g_ptr_array_new ();

  for (; ports->name; ports++) {
    g_autofree char *path = g_strconcat (call->prefix, ports->name, NULL);
    int slot;
    const FbNode *node = fb_graph_find_port (self->exporter->request->graph, path, &slot, NULL);

    for (guint i = names->len; node && i < values->len; i++) {
      const FbValue *value = values->pdata[i];

      if (g_str_equal (value->prim->node, node->id)
          && g_strcmp0 (value->port, node->op->outputs[slot].name) == 0) {
        g_ptr_array_insert (values, (int)names->len, g_ptr_array_steal_index (values, i));
        g_ptr_array_add (names, (char *)ports->name);
        break;
      }
    }
  }
  return names;
}

static FbTorch *
begin_scope (Module *self, FbGraph *graph, const char *prefix)
{
  FbTorch *torch = fb_torch_new_within (self->exporter, prefix);
  g_autoptr (GHashTable) called = g_hash_table_new (NULL, NULL);

  claim_all (fb_torch_names (torch), LOCAL_NAMES);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (node->block && g_hash_table_add (called, node->block))
      fb_names_claim (fb_torch_names (torch), stem_of (self, node->block));
  return torch;
}

static void write_scope (Module *self, FbTorch *torch, const FbTorchCall *caller);

/* Appends the function with @parameters and @body, unless there is one, and gives its name. */
static const char *
define (Module *self, FbGraph *block, GPtrArray *parameters, const char *body)
{
  const char *stem = stem_of (self, block);
  const char *note = fb_json_get_string (fb_graph_get_header (block), "note", "");
  g_autofree char *list = fb_code_join (parameters), *head = NULL;
  g_autofree char *key = g_strconcat (stem, "(", list, ")", body, NULL);
  char *name = g_hash_table_lookup (self->functions, key);
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (self->counts, block)) + 1;

  if (name)
    return name;
  /* No other name has two underscores in a row. */
  name = count > 1 ? g_strdup_printf ("%s__%u", stem, count) : g_strdup (stem);
  g_hash_table_insert (self->counts, block, GUINT_TO_POINTER (count));
  g_hash_table_insert (self->functions, g_steal_pointer (&key), name);
  head = g_strdup_printf ("def %s(", name);
  g_string_append (self->out, "\n\n");
  fb_code_comment (self->out, "# ", "%s", note);
  fb_code_call (self->out, 0, head, parameters, "):");
  g_string_append (self->out, body);
  return name;
}

static void
name_results (const Module *self, FbTorchCall *call, GPtrArray *ports)
{
  for (guint i = 0; i < call->results->len; i++) {
    g_autofree char *inner = fb_exporter_value_name (self->exporter, call->results->pdata[i]);
    const char *part = i < ports->len ? ports->pdata[i] : inner + strlen (call->prefix);
    gboolean is_first = i < ports->len && part == call->instance->op->outputs[0].name;

    fb_code_add (call->names, "%s%s%s", call->instance->id, is_first ? "" : "_",
                 is_first ? "" : part);
  }
}

static void
write_function (Module *self, FbTorchCall *call)
{
  const FbOp *op = call->instance->op;
  g_autoptr (FbTorch) torch = begin_scope (self, call->instance->block, call->prefix);
  g_autoptr (GPtrArray) inputs = sort_by_ports (self, call, op->inputs, call->arguments);
  g_autoptr (GPtrArray) outputs = sort_by_ports (self, call, op->outputs, call->results);
  g_autoptr (GPtrArray) parameters = fb_code_list (), results = fb_code_list ();
  g_autoptr (GString) body = g_string_new (NULL);
  g_autofree char *list = NULL;

  if (call->has_weights) {
    fb_code_add (parameters, "weights");
    fb_code_add (parameters, "prefix");
  }
  for (guint i = 0; i < call->arguments->len; i++) {
    const char *name =
      fb_names_claim (fb_torch_names (torch), i < inputs->len ? inputs->pdata[i] : "x");

    fb_torch_bind (torch, call->arguments->pdata[i], name);
    fb_code_add (parameters, "%s", name);
  }
  write_scope (self, torch, call);
  FB_EACH (FbValue, result, call->results)
    fb_code_add (results, "%s", fb_torch_variable (torch, result));
  list = fb_code_join (results);
  fb_torch_append_body (torch, body, call->arguments);
  g_string_append_printf (body, "    return %s\n", list);
  call->function = define (self, call->instance->block, parameters, body->str);
  name_results (self, call, outputs);
}

/* The pass that the primitive at @first lies in, up to @end at most. NULL if it lies at @prefix. */
static FbTorchCall *
find_call (Module *self, const char *prefix, guint first, guint end)
{
  GPtrArray *prims = self->exporter->program->prims;
  const char *path = ((FbPrim *)prims->pdata[first])->node,
             *slash = strchr (path + strlen (prefix), '/');
  g_autofree char *instance = slash ? g_strndup (path, slash - path) : NULL;
  FbTorchCall *call;
  FbPlace place;
  gint64 lowest, count;

  if (!instance || self->is_flat
      || !fb_graph_locate (self->exporter->document, instance, &place, NULL))
    return NULL;
  call = g_new (FbTorchCall, 1);
  *call = (FbTorchCall){ .instance = place.node,
                         .repeats = fb_place_get_passes (&place, &lowest, &count),
                         .first = first,
                         .end = first,
                         .arguments = g_ptr_array_new (),
                         .results = g_ptr_array_new (),
                         .names = fb_code_list () };
  call->pass = call->repeats ? g_ascii_strtoll (slash + 1, (char **)&slash, 10) : 0;
  call->prefix = g_strndup (path, slash + 1 - path);
  while (call->end < end
         && g_str_has_prefix (((FbPrim *)prims->pdata[call->end])->node, call->prefix))
    call->end++;
  fb_torch_find_edge (call, self->exporter->program, self->reaches);
  return call;
}

static void
write_prim (FbTorch *torch, FbPrim *prim, const char *prefix)
{
  g_autoptr (GPtrArray) one = g_ptr_array_new ();
  g_autofree char *key = NULL;

  if (prim->kind == FB_PRIM_INPUT && strchr (prim->node, '/')) {
    g_autofree char *name = fb_path_flatten (prim->node + strlen (prefix));

    key = fb_code_quote (name);
    g_string_append_printf (fb_torch_body (torch), "    %s = weights[%s%s]\n",
                            fb_torch_declare (torch, prim->outputs[0]), *prefix ? "prefix + " : "",
                            key);
  }
  g_ptr_array_add (one, prim);
  fb_torch_write (torch, one, NULL);
}

static void
write_scope (Module *self, FbTorch *torch, const FbTorchCall *caller)
{
  const char *prefix = caller ? caller->prefix : "";
  guint first = caller ? caller->first : 0,
        end = caller ? caller->end : self->exporter->program->prims->len;

  while (first < end) {
    g_autoptr (GPtrArray) calls = g_ptr_array_new_with_free_func ((GDestroyNotify)call_free);

    for (FbTorchCall *call; first < end && (call = find_call (self, prefix, first, end));) {
      call->caller = caller;
      first = call->end;
      if (call->results->len == 0) {
        call_free (call);
        continue;
      }
      write_function (self, call);
      g_ptr_array_add (calls, call);
    }
    for (guint done = 0; done < calls->len;)
      done += fb_torch_write_calls (torch, (FbTorchCall **)calls->pdata + done, calls->len - done);
    if (first < end)
      write_prim (torch, self->exporter->program->prims->pdata[first++], prefix);
  }
}

static void
write_run (Module *self, GPtrArray *inputs)
{
  const FbProgram *program = self->exporter->program;
  g_autoptr (FbTorch) torch = begin_scope (self, self->exporter->document, "");
  g_autoptr (GPtrArray) parameters = fb_code_list (), keys = fb_code_list ();
  g_autoptr (GPtrArray) inner = g_ptr_array_new ();

  FB_EACH (FbValue, input, program->inputs) {
    g_autofree char *name = fb_path_flatten (input->prim->node);
    gboolean is_inner = strchr (input->prim->node, '/') != NULL;

    g_ptr_array_add (is_inner ? inner : inputs, input);
    g_ptr_array_add (is_inner ? keys : parameters,
                     is_inner ? fb_code_quote (name) : g_strdup (fb_torch_declare (torch, input)));
  }
  if (inner->len > 0) {
    fb_code_add (parameters, "*inner");
    g_string_append (fb_torch_body (torch), "    weights = dict(zip(INNER, inner))\n");
  }
  write_scope (self, torch, NULL);

  if (inner->len > 0) {
    g_string_append (self->out,
                     "\n\n# The inputs inside blocks, which run() takes after the others.\n");
    fb_code_call (self->out, 0, "INNER = [", keys, "]");
  }
  g_string_append (self->out, "\n\n");
  fb_code_call (self->out, 0, "def run(", parameters, "):");
  fb_torch_end_function (torch, self->out, inputs);
  g_ptr_array_extend (inputs, inner, NULL, NULL);
}

void
fb_torch_write_blocks (const FbExporter *exporter, GString *out, GPtrArray *inputs)
{
  g_autoptr (FbNames) names = fb_names_new (FB_NAMES_PYTHON);
  g_autoptr (GHashTable) stems = g_hash_table_new (NULL, NULL),
                         counts = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) functions =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_autoptr (GHashTable) reaches = fb_torch_find_reaches (exporter->program);
  Module self = { exporter, out, names, stems, counts, functions, reaches };

  FB_EACH (FbPrim, prim, exporter->program->prims)
    self.is_flat |= prim->is_backward;
  claim_all (names, MODULE_NAMES " " LOCAL_NAMES);
  write_run (&self, inputs);
}
