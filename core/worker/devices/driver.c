#include "worker/devices/driver.h"

#include "base/error.h"
#include "base/json.h"
#include "base/nvidia.h"
#include "worker/devices/places.h"
#include "worker/devices/probe.h"

#include <dlfcn.h>

#define DRIVER "libcuda.so.1"
#define OLDEST_CUDA 12
#define OLDEST_ARCH 75

/* From cuda.h, which a build need not have. */
enum { ERROR_STUB_LIBRARY = 34, ERROR_NO_DEVICE = 100 };
enum { ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };

static JsonObject *
missing (char *why, const char *fix)
{
  return fb_json_object ("found", fb_json_bool (FALSE), "why", fb_json_take_string (why), "fix",
                         fb_json_string (fix), NULL);
}

/* As 12020 for CUDA 12.2, or 0. */
static int
read_version (void *driver)
{
  int (*get_version) (int *) = dlsym (driver, "cuDriverGetVersion");
  int version = 0;

  return get_version && get_version (&version) == 0 ? version : 0;
}

static JsonObject *
found (void *driver)
{
  JsonObject *entry = fb_library_describe (driver);
  int version = read_version (driver);

  fb_json_set (entry, "found", fb_json_bool (TRUE));
  fb_json_set (entry, "origin", fb_json_string ("the system"));
  fb_json_set (entry, "cuda", fb_json_int (version / 1000));
  fb_json_set (entry, "version",
               fb_json_take_string (g_strdup_printf ("%d.%d", version / 1000, version / 10 % 100)));
  return entry;
}

JsonObject *
fb_driver_load (void)
{
  void *driver = fb_nvidia_open (DRIVER, NULL);
  int (*init) (unsigned) = driver ? dlsym (driver, "cuInit") : NULL;
  int status = init ? init (0) : ERROR_STUB_LIBRARY;

  if (status == ERROR_STUB_LIBRARY)
    return missing (g_strdup ("No NVIDIA driver is installed."),
                    "Install it, or use a GPU elsewhere with --via.");
  if (status == ERROR_NO_DEVICE)
    return missing (g_strdup ("The NVIDIA driver sees no GPU."),
                    "Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  if (status != 0)
    return missing (g_strdup_printf ("The NVIDIA driver fails to start, with error %d.", status),
                    "Check nvidia-smi. After an update of the driver, restart the machine.");

  int version = read_version (driver);
  if (version / 1000 < OLDEST_CUDA)
    return missing (g_strdup_printf ("The NVIDIA driver runs CUDA %d.%d, and CUDA %d is needed.",
                                     version / 1000, version / 10 % 100, OLDEST_CUDA),
                    "Update it to the 525 series or a later one.");
  return found (driver);
}

JsonObject *
fb_driver_load_for_planning (void)
{
  g_autofree char *stand_in = fb_place_no_driver ();
  void *driver = fb_nvidia_open (DRIVER, NULL);

  if (!driver && stand_in)
    driver = fb_nvidia_open (stand_in, NULL);
  if (!driver)
    return missing (
      g_strdup ("There is no NVIDIA driver, and this build lacks the stand-in for one."),
      "Build or install it again, with CUDA's headers at hand.");
  return found (driver);
}

GArray *
fb_driver_list_cards (void)
{
  int (*get_count) (int *) = dlsym (RTLD_DEFAULT, "cuDeviceGetCount");
  int (*get) (int *, int) = dlsym (RTLD_DEFAULT, "cuDeviceGet");
  int (*get_name) (char *, int, int) = dlsym (RTLD_DEFAULT, "cuDeviceGetName");
  int (*get_attribute) (int *, int, int) = dlsym (RTLD_DEFAULT, "cuDeviceGetAttribute");
  GArray *cards = g_array_new (FALSE, FALSE, sizeof (FbCard));
  int count = 0;

  if (!get_count || !get || !get_name || !get_attribute || get_count (&count) != 0)
    return cards;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    FbCard card = { 0 };
    int device = 0, major = 0, minor = 0;

    get (&device, ordinal);
    get_name (card.name, sizeof card.name, device);
    get_attribute (&major, ATTRIBUTE_MAJOR, device);
    get_attribute (&minor, ATTRIBUTE_MINOR, device);
    card.arch = 10 * major + minor;
    g_array_append_val (cards, card);
  }
  return cards;
}

gboolean
fb_card_check_age (const FbCard *card, GError **error)
{
  return card->arch >= OLDEST_ARCH
         || fb_fail (error, FB_ERROR_DEVICE,
                     "The %s is sm_%d, and cuDNN needs sm_%d (GTX 16, RTX 20, T4) or later. Use a "
                     "GPU elsewhere with --via.",
                     card->name, card->arch, OLDEST_ARCH);
}
