//! Which system call goes where.

#![allow(non_upper_case_globals)]

use libc::*;

use super::thread::Thread;
use super::{Outcome, fail};
use crate::subject::Fault;

/// They neither wait, nor return anything that differs from run to run.
const HARMLESS: &[i64] = &[
    SYS_access,
    SYS_brk,
    SYS_chdir,
    SYS_chmod,
    SYS_faccessat,
    SYS_faccessat2,
    SYS_fchmod,
    SYS_fchmodat,
    SYS_ftruncate,
    SYS_getcwd,
    SYS_getdents64,
    SYS_getegid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getrlimit,
    SYS_getuid,
    SYS_ioctl,
    SYS_link,
    SYS_lseek,
    SYS_lstat,
    SYS_mkdir,
    SYS_mprotect,
    SYS_mremap,
    SYS_munmap,
    SYS_prlimit64,
    SYS_readlink,
    SYS_readlinkat,
    SYS_rename,
    SYS_renameat,
    SYS_rmdir,
    SYS_setrlimit,
    SYS_stat,
    SYS_statx,
    SYS_sysinfo,
    SYS_truncate,
    SYS_umask,
    SYS_uname,
    SYS_unlink,
    SYS_unlinkat,
    SYS_fallocate,
    SYS_madvise,
    SYS_statfs,
    SYS_fstatfs,
];
/// They succeed, and nothing that is simulated depends on them.
const IDLE: &[i64] = &[
    SYS_fadvise64,
    SYS_prctl,
    SYS_sched_yield,
    SYS_set_robust_list,
    SYS_setsid,
    SYS_setsockopt,
    SYS_shmctl,
    SYS_shmdt,
    SYS_sync_file_range,
    SYS_utime,
    SYS_utimensat,
    SYS_shutdown,
];
/// The C library has an older way for each.
const ABSENT: &[i64] = &[SYS_clone3, SYS_rseq, SYS_sched_getaffinity];
const ARCH_SET_FS: u64 = 0x1002;

impl Thread {
    /// Makes the system call that it has stopped at.
    pub async fn serve(&mut self) -> Outcome {
        let (number, [a, b, c, d, e, _]) =
            (self.registers.accumulator(), self.registers.arguments());
        // These pay their own way in.
        match number {
            SYS_futex => return self.futex(a, b, c, d).await,
            SYS_semop => return self.operate_on_semaphore(a, b, c).await,
            SYS_semtimedop if d == 0 => return self.operate_on_semaphore(a, b, c).await,
            SYS_sendto | SYS_write => return self.write(a, b, c).await,
            SYS_poll => return self.poll(a, b, super::clock::milliseconds(c)).await,
            SYS_ppoll => return self.poll(a, b, self.span_at(c, 1.0)?).await,
            SYS_select => return self.select(a, [b, c, d], self.span_at(e, 1e3)?).await,
            SYS_pselect6 => return self.select(a, [b, c, d], self.span_at(e, 1.0)?).await,
            SYS_epoll_wait | SYS_epoll_pwait => return self.epoll_wait(a, b, c, d).await,
            _ => self.cpu.enter_kernel().await,
        }
        match number {
            SYS_open => self.open([AT_FDCWD as u64, a, b, c]),
            SYS_openat => self.open([a, b, c, d]),
            SYS_read => self.read(a, b, c, 0).await,
            SYS_recvfrom => self.read(a, b, c, d).await,
            SYS_pread64 | SYS_preadv | SYS_readv => self.read_file(a).await,
            SYS_pwrite64 | SYS_pwritev | SYS_writev => self.write_file(a).await,
            SYS_fsync | SYS_fdatasync => self.sync(a).await,
            SYS_fstat => self.describe(a, b),
            SYS_newfstatat => self.describe(a, c),
            SYS_close => self.close(a),
            SYS_dup | SYS_dup2 | SYS_dup3 => self.duplicate(a),
            SYS_fcntl => self.control(a, b, c),
            SYS_pipe | SYS_pipe2 => self.pipe(a, if number == SYS_pipe { 0 } else { b }),

            SYS_socket => self.socket(a, b),
            SYS_bind => self.bind(a, b),
            SYS_listen => self.listen(a),
            SYS_connect => self.connect(a, b),
            SYS_accept | SYS_accept4 => self.accept(a, b, c).await,
            SYS_getsockname => self.tell_address(a, b, c),
            SYS_getsockopt => self.tell_option(d),
            SYS_epoll_create | SYS_epoll_create1 => self.epoll_create(),
            SYS_epoll_ctl => self.epoll_control(a, b, c, d),

            SYS_rt_sigaction => self.set_action(a, b, c),
            SYS_rt_sigprocmask => self.set_mask(a, b, c),
            SYS_rt_sigreturn => self.return_from_handler(),
            SYS_signalfd4 => self.signal_descriptor(b, d),
            SYS_kill | SYS_tkill => self.kill(a, b).await,
            SYS_tgkill => self.kill(a, c).await,
            SYS_setitimer => self.set_timer(b),
            SYS_nanosleep => self.sleep(self.span_at(a, 1.0)?, b).await,
            SYS_clock_nanosleep if b == 0 => self.sleep(self.span_at(c, 1.0)?, d).await,

            SYS_clone => self.clone_self(a, b, c, e),
            SYS_exit | SYS_exit_group => self.exit((a as i32 & 0xff) << 8).await,
            SYS_wait4 => self.reap(b),
            SYS_getpid | SYS_gettid | SYS_set_tid_address => Ok(self.process.id.into()),
            SYS_getppid => Ok(self.process.parent.unwrap_or(1).into()),
            SYS_getrusage => self.tell_usage(b),
            SYS_getrandom => self.draw(a, b),
            SYS_arch_prctl if a == ARCH_SET_FS => {
                self.registers.set_thread_pointer(b);
                Ok(0)
            }
            SYS_arch_prctl => fail(EINVAL),

            SYS_mmap => self.map(),
            SYS_shmget => self.get_segment(b),
            SYS_shmat => self.attach_segment(a),
            SYS_semget => self.get_semaphores(b),
            SYS_semctl => self.control_semaphore(a, b, c, d),

            _ if HARMLESS.contains(&number) => self.pass_on(),
            _ if IDLE.contains(&number) => Ok(0),
            _ if ABSENT.contains(&number) => fail(ENOSYS),
            SYS_execve | SYS_vfork => Err(super::lifetime::starts_a_program()),
            _ => Err(Fault::new(format!(
                "made system call {number} of Linux on x86-64, which cannot be simulated"
            ))),
        }
    }
}
