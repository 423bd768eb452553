/** A virtual thread that sleeps, and so is unmounted. It needs Java 21. */
public class Virtual {
    public static void main(String[] args) throws InterruptedException {
        Thread.ofVirtual().start(() -> java.util.concurrent.locks.LockSupport.parkNanos(500_000_000)).join();
    }
}
