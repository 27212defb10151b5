#include "mpi/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "cli/executables.h"
#include "internal/cleanup.h"

DEFINE_CLEANUP(Elf *, elf_end)

/* How the names of their libraries begin. MPICH's own build makes libmpi.so.12. */
static const struct {
	const char *prefix;
	enum mpi_kind mpi;
} libraries[] = {
	{ "libmpich", KIND_MPICH },	  { "libmpi.so.12", KIND_MPICH },
	{ "libmpifort.so", KIND_MPICH },  { "libmpi.so.40", KIND_OPENMPI },
	{ "libmpi_mpifh", KIND_OPENMPI }, { "libmpi_usempi", KIND_OPENMPI },
};

const char *mpi_kind_name(enum mpi_kind mpi)
{
	return mpi == KIND_OPENMPI ? "openmpi" : "mpich";
}

const char *cli_parse_mpi(const char *text, void *field)
{
	for (enum mpi_kind mpi = 0; mpi < MPI_KINDS; mpi++) {
		if (strcmp(text, mpi_kind_name(mpi)) == 0) {
			*(enum mpi_kind *)field = mpi;
			return NULL;
		}
	}
	return "openmpi or mpich";
}

static enum mpi_kind owner_of(const char *library)
{
	for (size_t i = 0; library && i < ARRAY_SIZE(libraries); i++)
		if (strncmp(library, libraries[i].prefix, strlen(libraries[i].prefix)) == 0)
			return libraries[i].mpi;
	return MPI_KINDS;
}

static enum mpi_kind needed_mpi(Elf *elf)
{
	enum mpi_kind mpi = MPI_KINDS;
	GElf_Shdr header;
	GElf_Dyn entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
			continue;

		Elf_Data *entries = elf_getdata(section, NULL);

		for (int i = 0; mpi == MPI_KINDS && gelf_getdyn(entries, i, &entry); i++)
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
		cli_find_program(name, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	elf_version(EV_CURRENT);

	AUTO(elf_end) Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return (struct linkage){ MPI_KINDS, false };
	return (struct linkage){ needed_mpi(elf), !has_interpreter(elf) };
}

enum mpi_kind program_launcher(void)
{
	if (getenv("OMPI_COMM_WORLD_SIZE"))
		return KIND_OPENMPI;
	return getenv("MPI_LOCALNRANKS") ? KIND_MPICH : MPI_KINDS;
}
