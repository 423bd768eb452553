package shop;

import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** An ordinary Spring service, which answers with JSON. It prints "ready" once it listens. */
@SpringBootApplication
@RestController
public class Shop {
    public record Item(int id, String name, double price) {}

    @GetMapping("/items/{count}")
    public List<Item> items(@PathVariable("count") int count) {
        return IntStream.range(0, count).mapToObj(i -> new Item(i, "item " + i, i * 1.25)).toList();
    }

    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
        System.out.println("ready");
    }
}
