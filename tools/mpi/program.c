#include "mpi/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "internal/cleanup.h"

DEFINE_CLEANUP(Elf *, elf_end)

/* How the names of their libraries begin. MPICH's own build makes libmpi.so.12. */
static const struct {
	const char *prefix;
	enum lab_mpi mpi;
} libraries[] = {
	{ "libmpich", LAB_MPICH },	 { "libmpi.so.12", LAB_MPICH },
	{ "libmpifort.so", LAB_MPICH },	 { "libmpi.so.40", LAB_OPENMPI },
	{ "libmpi_mpifh", LAB_OPENMPI }, { "libmpi_usempi", LAB_OPENMPI },
};

const char *cli_parse_mpi(const char *text, void *field)
{
	for (enum lab_mpi mpi = 0; mpi < LAB_MPIS; mpi++) {
		if (strcmp(text, lab_mpi_name(mpi)) == 0) {
			*(enum lab_mpi *)field = mpi;
			return NULL;
		}
	}
	return "openmpi or mpich";
}

static enum lab_mpi owner_of(const char *library)
{
	for (size_t i = 0; library && i < ARRAY_SIZE(libraries); i++)
		if (strncmp(library, libraries[i].prefix, strlen(libraries[i].prefix)) == 0)
			return libraries[i].mpi;
	return LAB_MPIS;
}

static enum lab_mpi needed_mpi(Elf *elf)
{
	enum lab_mpi mpi = LAB_MPIS;
	GElf_Shdr header;
	GElf_Dyn entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
			continue;

		Elf_Data *entries = elf_getdata(section, NULL);

		for (int i = 0; mpi == LAB_MPIS && gelf_getdyn(entries, i, &entry); i++)
			if (entry.d_tag == DT_NEEDED)
				mpi = owner_of(elf_strptr(elf, header.sh_link, entry.d_un.d_val));
	}
	return mpi;
}

static bool has_interpreter(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_INTERP)
			return true;
	return false;
}

struct linkage program_linkage(const char *name)
{
	char path[PATH_MAX];
	AUTO_CLOSE int fd =
		lab_find_program(name, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	elf_version(EV_CURRENT);

	AUTO(elf_end) Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return (struct linkage){ LAB_MPIS, false };
	return (struct linkage){ needed_mpi(elf), !has_interpreter(elf) };
}

enum lab_mpi program_launcher(void)
{
	if (getenv("OMPI_COMM_WORLD_SIZE"))
		return LAB_OPENMPI;
	return getenv("MPI_LOCALNRANKS") ? LAB_MPICH : LAB_MPIS;
}

bool program_find_part(const char *part, const char *name, char path[PATH_MAX])
{
	static const char *const folders[] = { "libexec", "../libexec" };
	const char *binary = lab_own_binary();

	for (size_t i = 0; binary && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, PATH_MAX, "%.*s/%s/spinet/%s-%s",
			 (int)(strrchr(binary, '/') - binary), binary, folders[i], part, name);
		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}
