import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/** Holders monitor|lock ROUNDS: two methods hold it for 30 and 10 ms, while a thread wants it. */
public class Holders {
    static final ReentrantLock lock = new ReentrantLock();
    static final Semaphore isHeld = new Semaphore(0), wasTaken = new Semaphore(0);
    static boolean usesMonitor;
    static int taken;

    static void rest(long millis) throws InterruptedException {
        isHeld.release();
        Thread.sleep(millis);
    }

    static void hold(long millis) throws InterruptedException {
        if (usesMonitor) {
            synchronized (Holders.class) {
                rest(millis);
            }
        } else {
            lock.lock();
            rest(millis);
            lock.unlock();
        }
        wasTaken.acquire();
    }

    static void hold_long() throws InterruptedException {
        hold(30);
    }

    static void hold_briefly() throws InterruptedException {
        hold(10);
    }

    static void contend() {
        synchronized (Holders.class) {
            lock.lock();
            taken++;
            lock.unlock();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread contender = new Thread(() -> {
            for (;;) {
                isHeld.acquireUninterruptibly();
                contend();
                wasTaken.release();
            }
        });
        usesMonitor = args[0].equals("monitor");
        contender.setDaemon(true);
        contender.start();
        for (int round = Integer.parseInt(args[1]); round > 0; round--) {
            hold_long();
            hold_briefly();
        }
    }
}
