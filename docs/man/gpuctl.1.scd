gpuctl(1)

# NAME

gpuctl - see, lease and test a node's GPUs

# SYNOPSIS

*gpuctl* [_COMMAND_] [_OPTIONS_]

*gpuctl run* [_SELECTION_] [_LEASE_] *--* _COMMAND_...

# DESCRIPTION

*gpuctl* tells which NVIDIA GPUs a node has, which are free and whether they
work. It leases them to jobs, and reports how well each job used them. It asks
*gpuctld*(8), which answers from memory. Without a command it runs *list*.

A _lease_ is the right to use some GPUs. It lasts for a set time, or for as
long as a process lives.

The output is the same on a terminal and in a pipe, except that only a terminal
gets colour and progress bars. It is UTF-8. Control characters in text from
users and drivers are written as \\xNN.

The output of a simulated node says that it is simulated. A table says so in its
last line, and JSON has the member _simulated_. Other output that is meant for
programs says so on standard error.

# VALUES

_GPU_
	An index, a UUID or its unique prefix, or a PCI bus id, in any letter case.

_GPUS_
	A comma-separated list of these, or *all*.

_SIZE_
	An amount of memory, such as 40G, 1.5g or 512M. G, GB and GiB all mean 1,024
	MiB.

_TIME_
	A length of time, such as 90s, 30m, 1h30m or 2d.

_WHEN_
	A _TIME_ before now, a date (2026-11-01, today or yesterday), a local time
	of day (14:00), or both ("2026-11-01 14:00"). A date alone means the midnight
	at its start. For *--since*, a time of day alone is the latest one that has
	passed. For *--until* it is the first one after a *--since* that is a date or
	a time of day, and otherwise today's.

_ID_
	A lease's ID, as *leases* shows it. Its first four or more characters will do,
	if no other ID starts with them.

# OPTIONS OF EVERY COMMAND

Options can stand before or after the command.

*--json*
	Print the method's reply, as *io.gpuctl*(7) describes it, on one line.

*--socket* _PATH_
	Ask the daemon at _PATH_ instead of _/run/gpuctl/gpuctl.sock_.

*--standalone*
	Start a private daemon for this one command. It knows nothing of the node's
	leases, drains or history, and its own leases bind nobody else. Where no
	socket is named and the default one does not exist, *list*, *count*, *show*,
	*ps*, *topo*, *free*, *fit*, *record*, *export*, *bench* and *check* do this
	by themselves, with a note on standard error.

*--simulate* _FILE_|*demo*
	Start a private daemon on a simulated node. _FILE_ describes the node, and
	*demo* is a built-in one with 8 GPUs.

*-h*, *--help*
	Show the command's options and an example, as *gpuctl help* _COMMAND_ does.

*--version*
	Show the version.

# TABLES

A command that is marked with _TABLE_ below takes these options.

*--format* *table*|*csv*
	CSV starts with a line of names. Its numbers are plain, in the unit that ends
	the column's name, and its times are seconds since 1970. A value that is not
	known is empty. Text that a spreadsheet would take for a formula gets an
	apostrophe before it.

*--no-header*
	Leave out the line of headings or names.

# SEVERAL NODES

A command that is marked with _HOSTS_ below takes these options.

*--hosts* _NAME_,_USER_@_NAME_,... | @_FILE_
	Run the command on all of these nodes at once, through your own *ssh*(1), and
	print one table whose first column is the host. There may be 500 hosts.
	_FILE_ has a name on each line, and # starts a comment. You must be able to
	log in without typing a password, and *gpuctl* must be in your PATH there.

	A host that gives no answer gets one row that says why, and the exit status
	is 4. If *health*, *check* or *bench* finds a faulty GPU, it is 1 instead.
	CSV has the columns _host_ and _error_. With *--json* the output is an object
	whose array _hosts_ has, for each, its _host_ and either its _reply_ or an
	_error_.

*--timeout* _TIME_
	Give up on a host that has not answered after _TIME_, by default 15 seconds.
	For *bench* and *check*, a host that has answered gets 10 minutes more, and
	the time of any burn.

# WHAT IS HERE

*list* [*-o* _FIELDS_] [*--sort* _FIELD_] [*--watch*] [_TABLE_] [_HOSTS_]
	Shows a row for each GPU and MIG instance, with its name, state, memory in
	use, load, temperature and power. The last column says who has the GPU or why
	nobody can, and gives any warning. It is cut to the terminal's width; *show*
	has all of it. Lines under the table say what to do about faulty GPUs, and
	how many requests are waiting.

	A lease reads *training 2h13m idle 40m "sweep"*: its user, how long it has
	been held, any share of memory, and its label. It is _idle_ when nothing runs
	on its GPUs, or when they have done no work for a minute. It is _stalled_ when
	a kernel runs but computes and moves nothing. An _intruder_ runs on a GPU
	that is leased to another user. A free GPU that is _held back_ is being saved
	for a waiting request that needs several.

	*-o*, *--fields* shows the named fields instead, or *all*. A program should
	name its fields, because a later release can add others anywhere in *all*.
	*--sort* orders the rows by any field, and -_FIELD_ puts the largest first.
	Unknown values go last.

	*-w*, *--watch* refreshes every second. On a terminal it shows the last minute
	of load and memory, the queue and the processes; *q* quits. In a pipe it
	prints the list again and again, and CSV's line of names once.

	The load says only that some kernel was running. So for each GPU that has a
	process, *--watch* also shows how busy its units were in the last second: the
	SMs, their occupancy, the tensor, fp32 and fp64 units, the memory, the video
	encoder and decoder, and the traffic over PCIe and NVLink in both directions
	together. A dash marks what the card does not count.

*count*
	Prints how many GPUs the driver lists, not counting MIG instances.

*show* [_GPU_] [_TABLE_]
	Shows every field, under the name that *list -o* takes. Where a value is not
	known, it gives the reason. _selected_ tells whether a CUDA program of yours
	would take this GPU as its device 0. With *--json*, _selected_uuid_ is the GPU
	that it would take. CSV has a row for each GPU.

*ps* [_TABLE_] [_HOSTS_]
	Shows the processes on the GPUs with their users, Slurm jobs and leases, and
	the leases under which nothing runs. If any process runs in a container, a
	column names the containers. A line on standard error names the GPUs whose
	processes are not known now.

*topo* [_TABLE_]
	Shows the path between each two GPUs, and the NUMA node and CPUs nearest to
	each.

*status* [_TABLE_] [_HOSTS_]
	Shows the daemon, the limits in force, the driver, the helpers, and how many
	GPUs are free or held back. CSV has one row. It exits with 4 where a fault of
	the driver leaves no GPU to list.

# WHAT IS FREE

*free* [_SELECTION_] [*--ids* *uuid*|*index*]
	Prints the free GPUs on one line, best first, in the form that
	CUDA_VISIBLE_DEVICES takes. Without *-n* it prints all of them. If too few are
	free, it prints nothing and exits with 3. It reserves nothing, so two callers
	can get the same answer.

	*--ids index* prints nvidia-smi's numbers instead of UUIDs, and warns if CUDA
	would number the GPUs differently for you.

*run* [_SELECTION_] [_LEASE_] [*--lease* _ID_] [*--supervised*] *--* _COMMAND_...
	Waits for GPUs and says once why it waits. Then it leases them, sets the
	variables under *ENVIRONMENT*, and becomes _COMMAND_. So signals, the terminal
	and the exit status are the command's own, and the lease ends when that
	process does.

	It waits for ever by default, and keeps its place if the daemon restarts. If
	the socket refuses connections from the start, it tries for 30 seconds.

	With *--lease* it runs inside a lease that you hold, on all of its GPUs unless
	*-n* or *--gpus* is given. With *--supervised* it stays beside the command as
	a job's supervisor does (see *JOBS*), and takes *--time-limit* and *--grace*.
	It then prints the job's report on standard error, and ends as the command
	did.

*reserve* [_SELECTION_] [_LEASE_] (*--for* _TIME_ | *--pid* _PID_) [*--owner* _NAME_]
	Takes a lease for a time, or for as long as a process of yours lives. It does
	not wait by default. It prints the variables for *eval*. On any failure it
	prints *false*, which stops a script under *set -e*. An administrator can take
	the lease in another user's name with *--owner*.

*renew* _ID_ (*--for* _TIME_ | *--pid* _PID_)
	Makes a lease last for _TIME_ from now, or hands it to a process.

*release* _WHICH_
	Ends leases, held or waiting. It stops no process, and says so if one still
	runs.

*leases* [_WHICH_] [*--since* _WHEN_] [*--until* _WHEN_] [*--summary*] [_TABLE_] [_HOSTS_]
	Shows the leases that are held, then the queue, then those that ended in the
	period. A lease that is held shows when it ends, and for how long it has been
	idle or stalled. A waiting one shows why it waits and, where the jobs ahead
	have time limits, when it should start. An ended one shows when and how it
	ended.

	*--summary* prints one row for each user and label, with how many leases are
	waiting or held, and how many succeeded, failed or were cancelled. _other_
	counts those whose outcome nobody knows, such as a plain *run*. Without
	*--since* it covers the whole history. With *--json* the rows are _summary_.

## SELECTION

These options choose among the GPUs that you can see. You can see a GPU if you
may read and write its device node, and your own CUDA_VISIBLE_DEVICES does not
hide it. That variable is read as CUDA reads it: the first bad entry ends the
list, and a repeated entry hides every GPU. If the GPUs' _cuda_ordinal_ is not
known, its numbers are taken to be in PCI order.

*-n*, *--count* _COUNT_
	Take this many GPUs. A lease takes one by default.

*--min-memory* _SIZE_
	Take only GPUs that have this much memory free.

*--min-cc* _X.Y_
	Take only GPUs that have at least this compute capability.

*--name* _TEXT_
	Take only GPUs that have _TEXT_ in their name, in any letter case.

*--gpus* _GPUS_
	Choose among these GPUs. Without *-n* a lease takes all of them.

*--prefer* *compute*|*memory*|*clock*|*capability*|*smallest*
	Say which GPUs are best. The default is *compute*. A GPU that has a warning
	is always chosen last.

## LEASE

*--wait* _TIME_
	Wait up to this long for the GPUs. With 0 it does not wait.

*--share* _SIZE_
	Claim only this much memory, and share the GPU with other such leases.

*--label* _TEXT_
	Tell others what the lease is for, in up to 128 printable bytes.

*--allow-busy*
	Accept a GPU that is in use without a lease.

*--ids* *uuid*|*index*
	Put UUIDs or numbers in CUDA_VISIBLE_DEVICES. The default is *index*; see
	*ENVIRONMENT*.

# JOBS

A submitted job is looked after by a supervisor, which is a *gpuctl* process of
your own. To stop a job it sends SIGTERM to all of its processes, and SIGKILL
after the grace time. It holds the lease until they have gone.

*submit* [_SELECTION_] [_LEASE_] [_JOB_] (*--* _COMMAND_... | *--from* _FILE_)
	Queues a job that outlives your login, and prints its ID. The job keeps
	the present directory, environment and umask. With *--from*, each line of
	_FILE_ is a job for _/bin/sh_, and all are queued or none; *-* is standard
	input. As with *run*, it exits with 127 where _COMMAND_ is not found.

*submit* *--retry* _WHICH_ [*--since* _WHEN_] [*--until* _WHEN_]
	Queues the failed ones again, as they were first given, and prints their
	new IDs. Only a job's latest try is retried, and never while it still runs.
	A cancelled job is retried only where its ID is given.

*logs* _ID_ [*-f*, *--follow*]
	Prints a submitted job's output, with its report at the end. With
	*--follow* it goes on until the job has ended. With *--json* it prints the
	file's path instead.

*wait* _WHICH_ [*--since* _WHEN_] [*--until* _WHEN_]
	Waits for jobs to end, and exits with 7 unless all succeeded. A filter also
	counts jobs that have ended: all of them with *--label*, and otherwise those
	of the last day. Of a job that was retried it counts the latest try.

*cancel* _WHICH_ [*--grace* _TIME_]
	Ends jobs, waiting or running, and returns when they have gone. It signals
	a plain *run* itself, with your own rights and this grace time. It never
	signals the holder of a reservation, or a process in another pid namespace.

*report* [_ID_] [*--slurm-job* _N_] [*--pid* _PID_] [*--svg* _FILE_]
	Shows how well a job used its GPUs: its times, each GPU's activity, peak
	memory and energy, a timeline, and findings that say what to try. It works
	while the job runs and afterwards. Without _ID_ it reports on your latest job.
	*--slurm-job* and *--pid* name a job that needed no lease. *--svg* also draws
	the timeline as a picture.

*report* [*--gpus* _GPUS_] [*--since* _WHEN_] [*--until* _WHEN_]
	Shows what those GPUs did in that period, and for whom. By default it covers
	all GPUs and the last hour.

*usage* [*--since* _WHEN_] [*--until* _WHEN_] [*--by* *user*|*label*|*job*|*gpu*|*day*] [_TABLE_]
	Adds up the GPU-hours that were held, used without a lease and active, and the
	energy. By default it covers the last 30 days, by user.

## JOB

*--time-limit* _TIME_
	Stop the job after it has run this long.

*--grace* _TIME_
	The time between SIGTERM and SIGKILL. The default is 10 seconds.

*--after* _IDS_
	Start only when these jobs have succeeded, and never if one fails.

*--log* _FILE_
	Add the output to this file, in place of a log of the job's own.

*--lease* _ID_
	Run inside a lease that you hold, as with *run*.

## WHICH

Give either one or more IDs, or some of the filters below. Except in
*leases*, a filter reaches only your own leases unless *--user* is given,
even if you are root.

*--label* _TEXT_
	Those with exactly this label. A job without one has its program's name.

*--mine*
	Your own.

*--user* _NAME_
	This user's.

*--waiting*
	Those in the queue.

*--failed*
	Jobs that ended without success, except those that were cancelled.

# WHETHER IT WORKS

*bench* [_GPUS_] [*--tests* _NAMES_] [*--strict*] [_TABLE_] [_HOSTS_]
	Measures the speed of each GPU. Each result is shown with the card's limit, the
	spread of its runs, the clock that it ran at and any reason for throttling.
	Copies between GPUs are shown as a matrix.

	Without _GPUS_ it takes the GPUs that you can see. It skips one that is in use
	or is leased to another user. Ctrl-C stops it. An unknown name in *--tests*
	lists the known ones.

*check* [_GPUS_] [*--tests* _NAMES_] [*--burn* _TIME_] [*--seed* _N_] [*--strict*] \
[_TABLE_] [_HOSTS_]
	Tests each GPU's memory, arithmetic and links, and chooses GPUs as *bench*
	does. Each check uses new data. A failure prints its seed, and *--seed* uses
	the same data again.

	*--burn* goes on verifying under full load for _TIME_. Its result has the
	sustained tensor rate, the clock, the temperature and the operations for each
	joule.

	Both commands exit with 1 if a test failed, or with *--strict* if one warned.
	Otherwise they exit with 6 if a test could not run, and with 3 if none ran.
	Their CSV names the host, and each GPU's serial number and driver.

	With *--hosts* they also compare the GPUs of each model, where there are at
	least three. A result warns if it is over 10% worse than their median (40%
	for a host copy), which it gains as _median_. The test _driver_ warns if a GPU's driver, VBIOS or
	power limit differs from that of more than half of them.

*history* [_GPU_] [*--tests* _NAMES_] [*--since* _WHEN_] [*--until* _WHEN_] [_TABLE_]
	Shows a row for each GPU and test. The row has the latest result, its change
	from the median of the 11 runs before it, and those 12 runs as bars. A run that
	has no value is drawn as a dot if it passed, and otherwise as the first letter
	of its verdict. CSV has a row for every run.

*health* [*--expect* _N_] [*--strict*] [_TABLE_] [_HOSTS_]
	Touches no GPU, and prints one line, which has each problem and its next step.
	It exits with 1 if a GPU is unhealthy or the node has fewer than _N_.

	Warnings go to standard error, and leave the exit status 0. With *--strict*
	they make it 1, and the line names them. With *--format* or *--hosts* it prints
	a row for each problem and warning instead.

*evidence* [_GPUS_]
	Prints one page for each GPU, for a vendor's ticket. The page has what the GPU
	is, its versions, error counters, problems, Xids, events and check results. It
	names no user, and works for a GPU that is lost.

*fit* [_GPU_] (*--total-threads* _N_ | *--grid* _X,Y,Z_) [*--block* _X,Y,Z_] \
[*--registers* _N_] [*--shared* _SIZE_]
	Tells whether the GPU, by default your CUDA's device 0, accepts a kernel
	launch. For a legal launch it gives the occupancy, the resource that limits
	it and any block size that does better. For another it names each limit that
	is broken, gives a launch that fits, and exits with 1.

	Without *--block* it takes the largest block with the best occupancy.
	*--registers* is for each thread, and without it registers are not counted.
	*--shared* is a block's static and dynamic shared memory together; a bare
	number is bytes. A launch with over 48 KiB fits where the GPU lets a kernel
	opt in to that much, and *fit* shows the call that does.

	With *--json* it prints _uuid_, _index_, _name_, _fits_, _violations_ (each
	with _limit_, _asked_, _allowed_ and _message_), the launch and _suggestion_.
	The launch is _grid_, _block_, _registers_, _shared_bytes_, _needs_opt_in_,
	_blocks_per_sm_, _warps_per_sm_, _occupancy_percent_ and _limited_by_ (any
	of warps, registers, shared_memory and blocks). _suggestion_ is null or
	another launch, with _grid_stride_ true where it needs such a loop.

# FOR ADMINISTRATORS

*drain* _GPUS_ *--reason* _TEXT_ [*--wait* _TIME_]
	Takes GPUs out of service. Their leases run on. A GPU can have several drains,
	one for each reason.

	With *--wait* it returns once the GPUs have no lease and no process, other than
	a desktop or an MPS server. If that takes longer than _TIME_ it exits with 3,
	and the GPUs stay drained.

*resume* _GPUS_ [*--reason* _TEXT_]
	Lifts every drain and any quarantine, and forgets a GPU that the driver no
	longer lists. With *--reason* it lifts only the drain that has that reason.
	It names on stderr each of the GPUs that stays out of service, and says why.

*accept* _GPUS_
	Silences the present warnings of these GPUs. A warning comes back when the
	facts behind it change. *accept all* also silences the warnings of the node
	itself.

*promote* _ID_
	Moves a waiting request to the front of the queue. It takes no GPU away from a
	job that runs.

*detach*
	Returns once the daemon has closed every driver handle, so that a reset, a
	MIG change or a driver upgrade can go ahead. The daemon stays detached even
	if it restarts.

*attach*
	Opens the driver again after *detach*.

*events* [*--since* _WHEN_] [*--until* _WHEN_] [*--gpus* _GPUS_] [*--kind* _KINDS_] \
[*--user* _NAME_] [*--follow*] [_TABLE_] [_HOSTS_]
	Shows what happened, oldest first. Anyone may read the events. With *--since*
	it shows all of them from then on. Otherwise it shows the latest 1,000, and
	says so if there are more.

	*--gpus* also takes the whole UUID of a GPU that has left the node. _KINDS_ is
	a comma-separated list, such as xid,warning; an unknown kind lists the known
	ones. *-f*, *--follow* starts with the latest ten events, or with those from
	*--since* on, and goes on until the daemon stops.

# FOR OTHER PROGRAMS

*metrics* [*--output* _FILE_]
	Prints metrics in Prometheus's text format, or replaces _FILE_ with them in one
	step. If the daemon is down, the only metric is *gpuctl_up 0*, and it exits
	with 4.

*export slurm*
	Prints a line of Slurm's _gres.conf_ for each GPU, in PCI order. One that is
	lost, is in MIG mode or has no device node gets a comment instead. The type is the
	model, such as a100. Where two models of the node would get the same type,
	each has a suffix, as in a100_40gb and a100_80gb.

*record*
	Prints the node as a machine file for *--simulate*. It has what the driver
	reports, without the names of users and processes.

*call* _METHOD_ [_JSON_] [*--more*]
	Calls a method of *io.gpuctl*(7) with the parameters in _JSON_, and prints
	the reply. *--more* asks for a stream of replies.

# ENVIRONMENT

*run* and *reserve* set these:

*GPUCTL_LEASE*
	The lease's id. A later *run* or *reserve* that finds it set queues for that
	lease's GPUs alone.

*GPUCTL_UUIDS*
	The UUIDs of its GPUs. Once the node has lost a GPU, *gpuctl* reads these in
	place of the lease's numbers, which may have moved.

*CUDA_VISIBLE_DEVICES*, *CUDA_DEVICE_ORDER*
	The lease's GPUs as numbers, because some frameworks can read nothing else.
	They are counted in PCI order over the GPUs that you can access, and the order
	is set to PCI_BUS_ID.

	With *--ids uuid* the variable holds UUIDs. It also does when a GPU of the node
	is lost or in MIG mode, since a number could then name the wrong GPU. If you
	gave *--ids index*, a line on standard error says why you got UUIDs.

*gpuctl* also reads:

*GPUCTL_SOCKET*
	The socket to use when *--socket* is not given.

*GPUCTL_SSH*
	The command, with its options, that *--hosts* runs in the place of
	*ssh -T -x -o BatchMode=yes -o ServerAliveInterval=5*. A shell reads it. It is
	given the host and the far command as two more arguments.

*GPUCTL_DEV_DIR*
	Where the device nodes are, instead of _/dev_. On a simulated node, device
	nodes are looked at only if this is set.

*XDG_STATE_HOME*
	Jobs' records and logs are in _gpuctl/jobs_ under this directory, by default
	_~/.local/state_. They are removed 30 days after the job's end.

*NO_COLOR*
	Unless empty, turns colour off.

*COLUMNS*
	The width of *list* where there is no terminal. The default is 80.

# EXIT STATUS

On failure standard error names the cause and the next step.

[[ *0*
:[ done
|  *1*
:  a GPU is faulty, or a launch does not fit
|  *2*
:  bad usage
|  *3*
:  no GPU matches, the wait ran out, or no test ran
|  *4*
:  no daemon or no driver, or a host gave no answer
|  *5*
:  refused, for want of permission or by a limit
|  *6*
:  anything else
|  *7*
:  a job did not succeed

*run* exits with the status of _COMMAND_ or, as *env*(1) does, with 125 for any
failure of its own, 126 where _COMMAND_ cannot be run and 127 where it is not
found.

# EXAMPLES

Train on two GPUs as soon as they are free:

```
gpuctl run -n 2 --label llama -- python train.py
```

Keep a GPU with 40 GiB free for this shell:

```
eval "$(gpuctl reserve --min-memory 40G --pid $$)"
```

Find the slow GPU in a rack:

```
gpuctl check --hosts @rack7.txt
```

Log temperatures every second:

```
gpuctl list -o index,temperature_c --format csv --watch
```

# SEE ALSO

*gpuctld*(8), *gpuctld.conf*(5), *io.gpuctl*(7), *nvidia-smi*(1), *ssh*(1)
