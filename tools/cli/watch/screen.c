#include "cli/watch/screen.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "internal/cleanup.h"
#include "internal/clock.h"

/* The alternate screen, with no cursor, where long lines are cut. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

#define USUAL_LINES 24

static struct termios original;
static volatile sig_atomic_t is_taken;
static volatile sig_atomic_t has_keys;
static volatile sig_atomic_t is_stale;

static void say(const char *sequence)
{
	(void)!write(STDOUT_FILENO, sequence, strlen(sequence));
}

/* In the background, SIGTTOU stops the process here until it is in the foreground again. */
static void enter(void)
{
	tcdrain(STDOUT_FILENO);
	has_keys = tcgetattr(STDIN_FILENO, &original) == 0;
	is_taken = true;
	if (has_keys) {
		struct termios keys = original;

		keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
		keys.c_cc[VMIN] = 1;
		keys.c_cc[VTIME] = 0;
		tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	}
	say(ENTER);
}

static void leave(void)
{
	if (!is_taken)
		return;
	is_taken = false;
	say(LEAVE);
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

/* Lets the signal do what it would have, with the terminal as it was. Only a stop returns. */
static void step_aside(int signal_number)
{
	const int saved_errno = errno;
	const bool was_taken = is_taken;
	struct sigaction own;

	leave();
	sigaction(signal_number, &(struct sigaction){ .sa_handler = SIG_DFL }, &own);
	raise(signal_number);
	sigaction(signal_number, &own, NULL);
	if (was_taken)
		enter();
	is_stale = true;
	errno = saved_errno;
}

static void note_resize(int signal_number)
{
	(void)signal_number;
	is_stale = true;
}

bool screen_take(void)
{
	static const int signals[] = {
		SIGTSTP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGABRT, SIGSEGV
	};
	const struct sigaction aside = { .sa_handler = step_aside,
					 .sa_flags = SA_RESTART | SA_NODEFER };
	const char *kind = getenv("TERM");

	if (!isatty(STDOUT_FILENO) || !kind || !*kind || strcmp(kind, "dumb") == 0)
		return false;
	/* A picture is written at once, so that it does not flicker. */
	setvbuf(stdout, NULL, _IOFBF, 1 << 16);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &aside, NULL);
	sigaction(SIGWINCH,
		  &(struct sigaction){ .sa_handler = note_resize, .sa_flags = SA_RESTART }, NULL);
	enter();
	return true;
}

void screen_give_back(void)
{
	fflush(stdout);
	leave();
}

uint32_t screen_clear(void)
{
	struct winsize size = { 0 };

	is_stale = false;
	fputs(CLEAR, stdout);
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row ? size.ws_row : USUAL_LINES;
}

enum screen_news screen_wait(uint64_t ns)
{
	const struct timespec time = timespec_of(ns);
	struct pollfd keys = { .fd = is_taken && has_keys ? STDIN_FILENO : -1, .events = POLLIN };
	char key = 0;

	if (!is_stale && ppoll(&keys, 1, &time, NULL) > 0 &&
	    (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q'))
		return SCREEN_QUIT;
	return is_stale ? SCREEN_STALE : SCREEN_QUIET;
}
