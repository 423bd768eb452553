// Ordinary Java: maps, strings and sorting, for some seconds of CPU time.
// A second argument is printed at the start.
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.TreeMap;

public class Busy {
    static int work() {
        TreeMap<String, List<Integer>> words = new TreeMap<>();
        for (int i = 0; i < 20000; i++) {
            List<Integer> numbers = words.computeIfAbsent("w" + i * 7919 % 501, k -> new ArrayList<>());
            numbers.add(i * 31 % 97);
            Collections.sort(numbers);
        }
        return words.size();
    }

    public static void main(String[] args) {
        double millis = Double.parseDouble(args[0]) * 1000;
        if (args.length > 1) {
            System.out.println(args[1]);
        }
        while (ProcessHandle.current().info().totalCpuDuration().get().toMillis() < millis) {
            work();
        }
    }
}
