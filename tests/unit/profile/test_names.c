#include "profile/frames/names.h"
#include "unit.h"

static const char *fitted(const char *name, size_t columns)
{
	struct buf text auto_buf = { 0 };

	name_add_fitted(&text, name, columns);
	REQUIRE_OK(buf_status(&text));
	return unit_format("%s", buf_str(&text));
}

TEST(a_name_loses_its_package_then_its_file_then_its_class)
{
	const char *name = "com.shop.checkout.Cart.total (Cart.java)";

	CHECK_STR(fitted(name, 40), name);
	CHECK_STR(fitted(name, 39), "..shop.checkout.Cart.total (Cart.java)");
	CHECK_STR(fitted(name, 24), "..Cart.total (Cart.java)");
	CHECK_STR(fitted(name, 23), "..checkout.Cart.total");
	CHECK_STR(fitted(name, 11), "..total");
	CHECK_STR(fitted(name, 4), "to..");
}

TEST(the_function_stays_in_every_language)
{
	static const char *const cases[][2] = {
		{ "std::map<std::string, int>::find(std::string const&) const",
		  "..find(..) const" },
		{ "very::long::space::Stream::operator<<(int)", "..operator<<(..)" },
		{ "github.com/shop/checkout.(*Cart).Total.func1", "..Total.func1" },
		{ "<shop::Cart as core::fmt::Debug>::fmt::{{closure}}", "..fmt::{{closure}}" },
		{ "Shop\\Checkout\\Baskets\\Cart::total (cart.php)", "..Cart::total" },
		{ "Shop::Checkout::Baskets::Cart#total (cart.rb)", "..Cart#total" },
		{ "outer_function.<locals>.inner (<frozen a.b>)", "..<locals>.inner" },
		{ "parse_the_whole_header.constprop.0", "parse_the_whole_.." },
		{ "[libsomething.so.1.2+0x1a2b0]", "[libsomething.so.." },
		{ "日本語.日本語.日本語.関数", "..日本語.関数" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_STR(fitted(cases[i][0], 18), cases[i][1]);
}

TEST(a_shortened_block_is_not_taken_for_its_method)
{
	const char *name = "block (2 levels) in Shop::Cart#total (cart.rb)";

	CHECK_STR(fitted(name, 46), name);
	CHECK_STR(fitted(name, 45), "block (2 levels) in ..Cart#total (cart.rb)");
	CHECK_STR(fitted(name, 27), "block (2 levels) in ..total");
	CHECK_STR(fitted(name, 26), "block Shop::Cart#total");
	CHECK_STR(fitted(name, name_least_columns(name)), "block ..total");
	CHECK_STR(fitted(name, 12), "..Cart#total");
	CHECK_STR(fitted("rescue in block in Shop::Cart#total", 26), "rescue in block in ..total");
}

TEST(a_file_loses_its_folders_and_keeps_the_label_around_it)
{
	static const char *const cases[][2] = {
		{ "/srv/my shop/cart.rb", "cart.rb" },
		{ "<internal:/usr/lib/ruby/kernel_require.rb>", "<internal:kernel_require.rb>" },
		{ "(eval at /srv/cart.rb:2)", "(eval at cart.rb:2)" },
		{ "(eval at (eval at lib/cart.rb:2):1)", "(eval at (eval at cart.rb:2):1)" },
		{ "</srv/cart.py:decorator-gen-1>", "<cart.py:decorator-gen-1>" },
		{ "<frozen importlib._bootstrap>", "<frozen importlib._bootstrap>" },
		{ "(shop)/cart.js", "cart.js" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buf text auto_buf = { 0 };

		name_add_file(&text, cases[i][0]);
		CHECK_STR(buf_str(&text), cases[i][1]);
	}
}

TEST(any_name_fits_any_width)
{
	static const char *const parts[] = {
		"a", "Bc", ".", "::", "(",	  ")",	" (",	     "<",
		">", "{",  "/", "é",  "operator", "日", "block in ", "block (2 levels) in "
	};

	for (int round = 0; round < 5000; round++) {
		const size_t columns = 2 + unit_random_below(20);
		struct buf name auto_buf = { 0 };

		for (size_t i = unit_random_below(16); i; i--)
			buf_puts(&name, parts[unit_random_below(ARRAY_SIZE(parts))]);
		REQUIRE(name_columns(fitted(buf_str(&name), columns)) <= columns);
	}
}
