/* Writes calls of blocks' functions. Passes in a row become a loop if they call one function, and
 * each argument is either the same in all or a result of the pass before. */
#include "graph/block.h"
#include "interop/torch/torch-blocks.h"

#include <inttypes.h>
#include <string.h>

#define UNCHANGED (-1)

/* Sets, for each argument of @next, the result of @call that it is, or UNCHANGED. */
static gboolean
find_feeds (const FbTorchCall *call, const FbTorchCall *next, int *feeds)
{
  if (next->instance != call->instance || next->pass != call->pass + 1
      || next->function != call->function)
    return FALSE;
  for (guint i = 0; i < next->arguments->len; i++) {
    gpointer argument = next->arguments->pdata[i];
    guint result;

    if (argument == call->arguments->pdata[i])
      feeds[i] = UNCHANGED;
    else if (g_ptr_array_find (call->results, argument, &result))
      feeds[i] = (int)result;
    else
      return FALSE;
  }
  return TRUE;
}

/* How many of @calls one loop makes. @feeds starts as all UNCHANGED. */
static guint
count_alike (FbTorchCall *const *calls, guint count, int *feeds)
{
  gsize size = calls[0]->arguments->len * sizeof *feeds;
  g_autofree int *found = g_malloc (size + 1);
  guint length = 1;

  for (; length < count && find_feeds (calls[length - 1], calls[length], found); length++)
    if (length == 1)
      memcpy (feeds, found, size);
    else if (memcmp (feeds, found, size) != 0)
      break;
  return length;
}

/* Whether more than the next pass reads the result at @slot of any pass but the last. */
static gboolean
is_read_later (FbTorchCall *const *calls, guint count, guint slot)
{
  for (guint i = 0; i + 1 < count; i++) {
    const FbValue *value = calls[i]->results->pdata[slot];

    if (value->is_result
        || (calls[i]->caller && g_ptr_array_find (calls[i]->caller->results, value, NULL)))
      return TRUE;
    FB_EACH (FbPrim, user, value->users)
      if (user->id >= calls[count - 1]->end)
        return TRUE;
  }
  return FALSE;
}

/* The flat names' prefix for the pass, as an expression in its caller. */
static char *
format_prefix (const FbTorchCall *call, gboolean in_loop)
{
  gsize outer = call->caller ? strlen (call->caller->prefix) : 0;
  g_autofree char *own = in_loop ? g_strconcat (call->instance->id, ".{i}.", NULL)
                                 : fb_path_flatten (call->prefix + outer);
  g_autofree char *quoted = fb_code_quote (own);

  return g_strconcat (outer > 0 ? "prefix + " : "", in_loop ? "f" : "", quoted, NULL);
}

static void
write_call (FbTorch *torch, const FbTorchCall *call, GPtrArray *arguments, GPtrArray *results,
            gboolean in_loop)
{
  g_autofree char *list = fb_code_join (results);
  g_autofree char *head = g_strdup_printf ("%s = %s(", list, call->function);

  if (call->has_weights) {
    g_ptr_array_insert (arguments, 0, g_strdup ("weights"));
    g_ptr_array_insert (arguments, 1, format_prefix (call, in_loop));
  }
  fb_code_call (fb_torch_body (torch), in_loop ? 8 : 4, head, arguments, ")");
}

/* For each result, the name of a list that gathers it from all passes, or NULL. */
static GPtrArray *
begin_lists (FbTorch *torch, FbTorchCall *const *calls, guint count, GPtrArray *results)
{
  GPtrArray *lists = g_ptr_array_new ();

  for (guint slot = 0; slot < results->len; slot++) {
    g_autofree char *wish = g_strconcat (results->pdata[slot], "_by_pass", NULL);
    const char *list =
      is_read_later (calls, count, slot) ? fb_names_claim (fb_torch_names (torch), wish) : NULL;

    g_ptr_array_add (lists, (char *)list);
    if (list)
      g_string_append_printf (fb_torch_body (torch), "    %s = []\n", list);
  }
  return lists;
}

static void
end_lists (FbTorch *torch, FbTorchCall *const *calls, guint count, GPtrArray *results,
           GPtrArray *lists)
{
  for (guint slot = 0; slot < lists->len; slot++) {
    const char *list = lists->pdata[slot];

    if (list)
      g_string_append_printf (fb_torch_body (torch), "        %s.append(%s)\n", list,
                              (char *)results->pdata[slot]);
    for (guint i = 0; list && i + 1 < count; i++) {
      g_autofree char *entry = g_strdup_printf ("%s[%u]", list, i);

      fb_torch_bind (torch, calls[i]->results->pdata[slot], entry);
    }
  }
}

guint
fb_torch_write_calls (FbTorch *torch, FbTorchCall *const *calls, guint count)
{
  const FbTorchCall *call = calls[0];
  g_autoptr (GPtrArray) arguments = fb_code_list (), results = fb_code_list (), lists = NULL;
  g_autofree int *feeds = g_new (int, call->arguments->len + 1);
  GString *body = fb_torch_body (torch);

  for (guint i = 0; i < call->arguments->len; i++)
    feeds[i] = UNCHANGED;
  count = call->repeats ? count_alike (calls, count, feeds) : 1;
  FB_EACH (const char, wish, call->names)
    fb_code_add (results, "%s", fb_names_claim (fb_torch_names (torch), wish));
  for (guint i = 0; i < call->arguments->len; i++) {
    const char *given = fb_torch_variable (torch, call->arguments->pdata[i]);
    const char *carried = feeds[i] == UNCHANGED ? NULL : results->pdata[feeds[i]];

    if (carried)
      g_string_append_printf (body, "    %s = %s\n", carried, given);
    fb_code_add (arguments, "%s", carried ? carried : given);
  }

  lists = begin_lists (torch, calls, count, results);
  if (call->repeats && call->pass == 0)
    g_string_append_printf (body, "    for i in range(%u):\n", count);
  else if (call->repeats)
    g_string_append_printf (body, "    for i in range(%" PRId64 ", %" PRId64 "):\n", call->pass,
                            call->pass + count);
  write_call (torch, call, arguments, results, call->repeats);
  end_lists (torch, calls, count, results, lists);
  for (guint slot = 0; slot < results->len; slot++)
    fb_torch_bind (torch, calls[count - 1]->results->pdata[slot], results->pdata[slot]);
  return count;
}
