import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;

/** Prints "ready", and does varied work: for ever, or for as many rounds as its argument says. */
public class Mix {
    static final List<String> names = new ArrayList<>();
    static volatile Object kept;

    static void format() {
        names.clear();
        for (int n = 0; n < 500; n++) names.add(String.format("item %d", n * 7919 % 1000));
    }

    static void order() {
        names.sort(Comparator.comparing(name -> name.replaceAll("[0-4]", "")));
    }

    static void group() {
        kept = names.stream().map(String::toUpperCase).collect(Collectors.groupingBy(
            name -> name.substring(name.length() - 1), Collectors.joining(",")));
    }

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    public static void main(String[] args) {
        System.out.println("ready");
        for (long left = args.length > 0 ? Long.parseLong(args[0]) : -1; left != 0; left--) {
            format();
            order();
            group();
            kept = fibonacci(24);
        }
    }
}
