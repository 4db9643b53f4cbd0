#include "worker/devices/choose.h"

#include "base/each.h"
#include "base/error.h"
#include "base/json.h"
#include "worker/devices/places.h"
#include "worker/devices/probe.h"
#include "worker/devices/search.h"

#include <dlfcn.h>
#include <stdlib.h>

#define OLDEST_CUDNN 91400
#define NEWEST_CUDA 13

/* What a set must do. Each is tried only if no set does the one before. */
typedef enum {
  SUIT_ALL,  /* the driver, and every card */
  SUIT_SOME, /* the driver and one card, or neither for planning */
  SUIT_NONE, /* cuDNN suits by itself, and the report says what it lacks */
} Demand;

typedef struct {
  const FbMachine *machine;
  Demand demand;
  GHashTable *facts; /* of each copy that was looked at, by its path */
} Choice;

typedef gboolean (*Suits) (Choice *choice, JsonObject *facts, GError **error);

static gboolean
is_found (JsonObject *entry)
{
  return fb_json_get_bool (entry, "found", FALSE);
}

static void *
find_loaded (const char *path)
{
  return dlopen (path, RTLD_LAZY | RTLD_NOLOAD);
}

/* With @may_load it is looked at in this process, where it then stays. */
static JsonObject *
look_at (Choice *choice, const char *path, gboolean may_load)
{
  JsonObject *facts = g_hash_table_lookup (choice->facts, path);

  if (!facts) {
    void *library = may_load ? dlopen (path, RTLD_LAZY) : find_loaded (path);

    facts = library ? fb_library_describe (library) : fb_library_probe (path);
    g_hash_table_insert (choice->facts, g_strdup (path), facts);
  }
  return facts;
}

/* Without @suits, any copy that loads will do, and so it need not be loaded elsewhere first. */
static gboolean
judge (Choice *choice, const char *name, const char *path, Suits suits, GError **error)
{
  gboolean is_shut_out = find_loaded (name) && find_loaded (name) != find_loaded (path);
  JsonObject *facts = look_at (choice, path, !suits && !is_shut_out);

  if (fb_json_get (facts, "why"))
    return fb_fail (error, FB_ERROR_DEVICE, "%s does not load (%s).", path,
                    fb_json_get_string (facts, "why", ""));
  return (!suits || suits (choice, facts, error))
         && (!is_shut_out
             || fb_fail (error, FB_ERROR_DEVICE,
                         "%s cannot be used, since this process has loaded another copy.", path));
}

/* Appends the copy that the system's loader finds, unless it is among @copies. */
static gboolean
add_loaders_copy (Choice *choice, const char *name, GPtrArray *copies)
{
  const char *path = fb_json_get_string (look_at (choice, name, FALSE), "path", NULL);
  g_autofree char *real_path = path ? realpath (path, NULL) : NULL;

  if (!real_path)
    return FALSE;
  FB_EACH (FbLibrary, copy, copies) {
    g_autofree char *other = realpath (copy->path, NULL);

    if (g_strcmp0 (real_path, other) == 0)
      return FALSE;
  }
  g_ptr_array_add (copies, fb_library_new (path, "the system"));
  return TRUE;
}

/* The entry of the first copy of @name that suits, or else that of the first copy. */
static JsonObject *
choose (Choice *choice, const char *name, const char *near, Suits suits)
{
  g_autoptr (GPtrArray) copies = fb_library_search (name, near);
  g_autoptr (JsonObject) unsuitable = json_object_new ();
  const FbLibrary *taken = NULL;

  for (guint i = 0; !taken && (i < copies->len || add_loaders_copy (choice, name, copies)); i++) {
    const FbLibrary *copy = copies->pdata[i];
    g_autoptr (GError) why = NULL;

    if (judge (choice, name, copy->path, suits, &why))
      taken = copy;
    else
      fb_json_set (unsuitable, copy->path, fb_json_string (why->message));
  }
  if (!copies->len)
    return fb_json_object ("found", fb_json_bool (FALSE), "why",
                           fb_json_take_string (g_strdup_printf ("%s was not found.", name)), NULL);

  const FbLibrary *shown = taken ? taken : copies->pdata[0];
  JsonObject *facts = look_at (choice, shown->path, FALSE);
  JsonObject *entry = fb_json_object (
    "found", fb_json_bool (taken != NULL), "path", fb_json_string (shown->path), "origin",
    fb_json_string (shown->origin), "version",
    fb_json_string (fb_json_get_string (facts, "version", NULL)), "cuda",
    fb_json_get (facts, "cuda") ? fb_json_int (fb_json_get_int (facts, "cuda", 0)) : NULL, "why",
    fb_json_string (fb_json_get_string (unsuitable, shown->path, NULL)), NULL);

  FB_EACH (FbLibrary, copy, copies)
    if (copy != shown)
      fb_json_push (entry, "others", fb_json_string (copy->path));
  if (json_object_get_size (unsuitable))
    fb_json_set (entry, "unsuitable", fb_json_from_object (g_steal_pointer (&unsuitable)));
  return entry;
}

gboolean
fb_nvrtc_check_card (JsonObject *facts, const FbCard *card, GError **error)
{
  FB_JSON_EACH (arch, fb_json_get_array (facts, "archs"))
    if (fb_json_as_int (arch, 0) == card->arch)
      return TRUE;
  return fb_fail (error, FB_ERROR_DEVICE,
                  "%s is NVRTC %s, which cannot compile for the %s (sm_%d).",
                  fb_json_get_string (facts, "path", ""),
                  fb_json_get_string (facts, "version", "?"), card->name, card->arch);
}

static gboolean
nvrtc_suits (Choice *choice, JsonObject *facts, GError **error)
{
  const GArray *cards = choice->machine->cards;
  g_autoptr (GError) first = NULL;
  guint n_served = 0;

  for (guint i = 0; i < cards->len; i++)
    n_served +=
      fb_nvrtc_check_card (facts, &g_array_index (cards, FbCard, i), first ? NULL : &first);
  if (!first || (n_served && choice->demand != SUIT_ALL))
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&first));
  return FALSE;
}

static JsonObject *
choose_nvrtc (Choice *choice, int cuda, const char *near)
{
  g_autofree char *name = g_strdup_printf ("libnvrtc.so.%d", cuda);

  return choose (choice, name, near, nvrtc_suits);
}

static JsonObject *
choose_cublas (Choice *choice, int cuda, const char *near)
{
  g_autofree char *name = g_strdup_printf ("libcublasLt.so.%d", cuda);

  return choose (choice, name, near, NULL);
}

static gboolean
cudnn_suits (Choice *choice, JsonObject *facts, GError **error)
{
  const FbMachine *machine = choice->machine;
  const char *path = fb_json_get_string (facts, "path", "");
  int cuda = (int)fb_json_get_int (facts, "cuda", 0);

  if (fb_json_get_int (facts, "number", 0) < OLDEST_CUDNN)
    return fb_fail (error, FB_ERROR_DEVICE, "%s is cuDNN %s, and 9.14 or later is needed.", path,
                    fb_json_get_string (facts, "version", "of no known version"));
  if (machine->cuda && cuda > machine->cuda && (choice->demand == SUIT_ALL || !machine->only_plans))
    return fb_fail (error, FB_ERROR_DEVICE, "%s is built for CUDA %d, and the driver runs CUDA %d.",
                    path, cuda, machine->cuda);
  if (choice->demand == SUIT_NONE)
    return TRUE;

  g_autoptr (JsonObject) nvrtc = choose_nvrtc (choice, cuda, path);
  g_autoptr (JsonObject) cublas = is_found (nvrtc) ? choose_cublas (choice, cuda, path) : NULL;
  return is_found (cublas)
         || fb_fail (error, FB_ERROR_DEVICE, "%s needs the %s of CUDA %d, and %s", path,
                     cublas ? "cuBLASLt" : "NVRTC", cuda,
                     fb_json_get_string (cublas ? cublas : nvrtc, "why", ""));
}

static int
cuda_to_get (int driver_cuda)
{
  return driver_cuda ? MIN (driver_cuda, NEWEST_CUDA) : NEWEST_CUDA;
}

/* Not into an environment, where PyTorch pins its own releases. */
char *
fb_libraries_advise (int cuda)
{
  g_autofree char *folder = fb_place_own_libraries (), *quoted = g_shell_quote (folder);

  return g_strdup_printf (
    "Get libraries that suit with `pip install %s --upgrade --target %s`, or set CUDNN_ROOT and "
    "CUDA_HOME to where they are.",
    cuda_to_get (cuda) == 12 ? "nvidia-cudnn-cu12 nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12"
                             : "nvidia-cudnn-cu13 'nvidia-cuda-nvrtc==13.*' 'nvidia-cublas==13.*'",
    quoted);
}

static void
add_entry (JsonObject *libraries, const char *key, JsonObject *entry, const FbMachine *machine)
{
  if (!is_found (entry))
    fb_json_set (entry, "fix", fb_json_take_string (fb_libraries_advise (machine->cuda)));
  fb_json_set (libraries, key, fb_json_from_object (entry));
}

void
fb_libraries_choose (const FbMachine *machine, JsonObject *libraries)
{
  g_autoptr (GHashTable) facts =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_object_unref);
  Choice choice = { machine, SUIT_ALL, facts };
  JsonObject *cudnn;

  while (!is_found (cudnn = choose (&choice, "libcudnn.so.9", NULL, cudnn_suits))
         && choice.demand != SUIT_NONE) {
    json_object_unref (cudnn);
    choice.demand++;
  }

  const char *near = is_found (cudnn) ? fb_json_get_string (cudnn, "path", NULL) : NULL;
  int cuda = near ? (int)fb_json_get_int (cudnn, "cuda", 0) : cuda_to_get (machine->cuda);
  add_entry (libraries, "cudnn", cudnn, machine);
  add_entry (libraries, "nvrtc", choose_nvrtc (&choice, cuda, near), machine);
  add_entry (libraries, "cublas", choose_cublas (&choice, cuda, near), machine);
}
