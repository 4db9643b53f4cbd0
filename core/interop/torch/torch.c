#include "interop/torch/torch.h"

#include "interop/torch/torch-term.h"

/* A longer expression gets a name of its own. */
#define MAX_FOLDED 56
#define MIN_TERMS 5

struct _FbTorch {
  const FbExporter *exporter;
  const char *prefix; /* that variables leave out of their names */
  GString *body;
  FbNames *names;
  GStringChunk *strings;
  GHashTable *terms;     /* from FbValue to FbTerm */
  GHashTable *variables; /* the FbValues whose term is a variable */
  const char *node;      /* that the last statement came from */
};

FbTorch *
fb_torch_new (const FbExporter *exporter)
{
  return fb_torch_new_within (exporter, "");
}

FbTorch *
fb_torch_new_within (const FbExporter *exporter, const char *prefix)
{
  FbTorch *self = g_new0 (FbTorch, 1);
  self->exporter = exporter;
  self->prefix = prefix;
  self->body = g_string_new (NULL);
  self->names = fb_names_new (FB_NAMES_PYTHON);
  self->strings = g_string_chunk_new (1024);
  self->terms = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->variables = g_hash_table_new (NULL, NULL);
  return self;
}

void
fb_torch_free (FbTorch *self)
{
  g_string_free (self->body, TRUE);
  fb_names_free (self->names);
  g_string_chunk_free (self->strings);
  g_hash_table_unref (self->terms);
  g_hash_table_unref (self->variables);
  g_free (self);
}

GString *
fb_torch_body (FbTorch *self)
{
  return self->body;
}

static void
remember (FbTorch *self, const FbValue *value, FbTerm term)
{
  g_hash_table_insert (self->terms, (gpointer)value, g_memdup2 (&term, sizeof term));
}

FbNames *
fb_torch_names (FbTorch *self)
{
  return self->names;
}

void
fb_torch_bind (FbTorch *self, const FbValue *value, const char *variable)
{
  const char *text = g_string_chunk_insert (self->strings, variable);
  remember (self, value, (FbTerm){ text, FB_BINDS_ATOM, value->type.dtype });
  g_hash_table_add (self->variables, (gpointer)value);
}

const char *
fb_torch_declare (FbTorch *self, const FbValue *value)
{
  g_autofree char *wish = fb_exporter_value_name (self->exporter, value);
  gsize outer = g_str_has_prefix (value->prim->node, self->prefix) ? strlen (self->prefix) : 0;
  const char *name = fb_names_claim (self->names, wish + outer);
  fb_torch_bind (self, value, name);
  return name;
}

/* A node's label and note stand above its first statement. */
static void
introduce (FbTorch *self, const char *id)
{
  const FbNode *node = fb_graph_find (self->exporter->request->graph, id);
  if (node && g_strcmp0 (id, self->node) != 0 && (node->label || node->note))
    fb_code_comment (self->body, "    # ", "%s%s%s", node->label ? node->label : "",
                     node->label && node->note ? ": " : "", node->note ? node->note : "");
  self->node = id;
}

static void
assign (FbTorch *self, const FbValue *value, FbTerm term)
{
  introduce (self, value->prim->node);
  g_string_append_printf (self->body, "    %s = %s\n", fb_torch_declare (self, value), term.text);
}

static void write_prim (FbTorch *self, const FbPrim *prim, GPtrArray *kept);

gboolean
fb_torch_is_constant (const FbValue *value)
{
  return value->base->prim->kind == FB_PRIM_CONSTANT;
}

/* Whether @constant, which may have been expanded, broadcasts to the tensor @other. */
static gboolean
gives_shape (const FbValue *other, const FbValue *constant)
{
  FbType both = constant->type;

  return other && !fb_torch_is_constant (other) && fb_type_broadcast (&both, &other->type)
         && fb_type_same_shape (&both, &other->type);
}

/* A constant is a plain number only where PyTorch would broadcast one as we do. */
static FbTerm
term_of (FbTorch *self, const FbValue *value, const FbPrim *user)
{
  if (!g_hash_table_contains (self->terms, value) && fb_torch_is_constant (value)) {
    FbTerm number = fb_term_of_constant (self->strings, value);
    for (int slot = 0; user && user->kind == FB_PRIM_POINTWISE && slot < user->n_operands; slot++)
      if ((value->type.rank == 1 && fb_type_count (&value->type) == 1)
          || gives_shape (user->operands[slot], value))
        return number;

    g_autofree char *shape = fb_code_ints ("()", value->type.shape, value->type.rank);
    return fb_term_format (self->strings, FB_BINDS_ATOM, number.dtype,
                           "torch.full(%s, %s, dtype=%s, device=device)", shape, number.text,
                           fb_torch_dtype (number.dtype));
  }
  if (!g_hash_table_contains (self->terms, value))
    write_prim (self, value->prim, NULL);
  return *(FbTerm *)g_hash_table_lookup (self->terms, value);
}

/* The helpers that return tuples give positions as i64 or i32, and values as @dtype. */
static void
unpack (FbTorch *self, const FbPrim *prim, FbTerm tuple, int count)
{
  g_autoptr (GPtrArray) names = fb_code_list ();
  for (int slot = 0; slot < count; slot++)
    fb_code_add (names, "%s",
                 prim->outputs[slot] ? fb_torch_declare (self, prim->outputs[slot]) : "_");
  g_autofree char *list = fb_code_join (names);
  introduce (self, prim->node);
  g_string_append_printf (self->body, "    %s = %s\n", list, tuple.text);

  for (int slot = 0; slot < count; slot++) {
    FbTerm given = { names->pdata[slot], FB_BINDS_ATOM, tuple.dtype };
    if ((prim->kind == FB_PRIM_POOL || prim->kind == FB_PRIM_SORT) && slot == 1)
      given.dtype = FB_I64;
    if (prim->kind == FB_PRIM_ROUTING && slot != 3)
      given.dtype = FB_I32;
    if (prim->outputs[slot] && prim->outputs[slot]->type.dtype != given.dtype)
      g_string_append_printf (
        self->body, "    %s = %s\n", given.text,
        fb_term_convert (self->strings, given, prim->outputs[slot]->type.dtype).text);
  }
}

/* @value with its last two axes swapped, which is the source of a view that swaps them. */
static FbTerm
swapped_term (FbTorch *self, const FbValue *value)
{
  const FbPrim *view = value->prim;
  FbTerm term;

  if (view->kind == FB_PRIM_VIEW && view->params.view.kind == FB_VIEW_TRANSPOSE
      && !memcmp (view->params.view.perm, (int[]){ 0, 1, 3, 2 }, 4 * sizeof (int)))
    return term_of (self, view->operands[0], NULL);
  term = term_of (self, value, NULL);
  return fb_term_format (self->strings, FB_BINDS_ATOM, term.dtype, "%s.mT",
                         fb_term_within (self->strings, term, FB_BINDS_ATOM));
}

static void
write_prim (FbTorch *self, const FbPrim *prim, GPtrArray *kept)
{
  g_autofree FbTerm *in = g_new0 (FbTerm, MAX (prim->n_operands, MIN_TERMS));
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (fb_prim_is_attention (prim) && slot == FB_ATTENTION_KT)
      in[slot] = swapped_term (self, prim->operands[slot]);
    else if (prim->operands[slot])
      in[slot] = term_of (self, prim->operands[slot], prim);

  int n_results;
  FbTerm term = fb_term_of_prim (self->strings, prim, in, &n_results);
  if (n_results > 1) {
    unpack (self, prim, term, n_results);
    return;
  }

  const FbValue *value = prim->outputs[0];
  term = fb_term_convert (self->strings, term, value->type.dtype);
  gboolean is_step = !value->port && value->users->len == 1 && strlen (term.text) <= MAX_FOLDED;
  if (is_step && !(kept && g_ptr_array_find (kept, value, NULL)))
    remember (self, value, term);
  else
    assign (self, value, term);
}

void
fb_torch_write (FbTorch *self, GPtrArray *prims, GPtrArray *kept)
{
  FB_EACH (FbPrim, prim, prims)
    if (!fb_torch_is_constant (fb_prim_output (prim)) && prim->kind != FB_PRIM_INPUT
        && !g_hash_table_contains (self->terms, fb_prim_output (prim)))
      write_prim (self, prim, kept);
}

const char *
fb_torch_variable (FbTorch *self, const FbValue *value)
{
  FbTerm term = term_of (self, value, NULL);
  if (!g_hash_table_contains (self->variables, value))
    assign (self, value, term);
  return term_of (self, value, NULL).text;
}

void
fb_torch_begin_function (FbTorch *self, GString *out, const char *name, GPtrArray *sources)
{
  g_autoptr (GPtrArray) parameters = fb_code_list ();
  g_autofree char *head = g_strdup_printf ("def %s(", name);
  FB_EACH (FbValue, source, sources)
    fb_code_add (parameters, "%s", fb_torch_declare (self, source));
  g_string_append (out, "\n\n");
  fb_code_call (out, 0, head, parameters, "):");
}

void
fb_torch_append_body (FbTorch *self, GString *out, GPtrArray *sources)
{
  if (strstr (self->body->str, "device)") && sources->len > 0)
    g_string_append_printf (out, "    device = %s.device\n",
                            fb_torch_variable (self, sources->pdata[0]));
  else if (strstr (self->body->str, "device)"))
    g_string_append (out, "    device = \"cuda\" if torch.cuda.is_available() else \"cpu\"\n");
  g_string_append (out, self->body->str);
}

void
fb_torch_end_function (FbTorch *self, GString *out, GPtrArray *sources)
{
  g_autoptr (GPtrArray) results = fb_exporter_list_results (self->exporter);
  g_autoptr (GPtrArray) entries = fb_code_list ();
  FB_EACH (FbResult, result, results) {
    g_autofree char *key = fb_code_quote (result->name);
    fb_code_add (entries, "%s: %s", key, fb_torch_variable (self, result->value));
  }

  fb_torch_append_body (self, out, sources);
  fb_code_call (out, 4, "return {", entries, "}");
}
